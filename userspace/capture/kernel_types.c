#include "capture/kernel_types.h"

#include <sys/mman.h>

#include "base/fd.h"

typedef struct {
	const guint8 *types;
	const char *strings;
	const guint32 *offsets; /* of each type, by its id */
	GHashTable *names;
	GHashTable *copies; /* a kernel type's id to its copy's */
	struct btf *out;
} Subset;

static gsize size_of(const struct btf_type *type)
{
	switch (btf_kind(type)) {
	case BTF_KIND_INT:
	case BTF_KIND_VAR:
	case BTF_KIND_DECL_TAG:
		return sizeof(*type) + 4;
	case BTF_KIND_ARRAY:
		return sizeof(*type) + sizeof(struct btf_array);
	case BTF_KIND_ENUM:
	case BTF_KIND_FUNC_PROTO:
		return sizeof(*type) + btf_vlen(type) * sizeof(struct btf_enum);
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
	case BTF_KIND_DATASEC:
	case BTF_KIND_ENUM64:
		return sizeof(*type) + btf_vlen(type) * sizeof(struct btf_member);
	default:
		return sizeof(*type);
	}
}

static const struct btf_type *type_of(const Subset *subset, guint32 id)
{
	return (const struct btf_type *)(subset->types + subset->offsets[id]);
}

static int copy(Subset *subset, guint32 id);

static int copy_composite(Subset *subset, const struct btf_type *type) // NOLINT(misc-no-recursion)
{
	const struct btf_member *members = btf_members(type);
	g_autofree int *kept = g_new0(int, btf_vlen(type) + 1);

	/* The members' types come first, since a struct's fields must follow it directly. */
	for (guint i = 0; i < btf_vlen(type); i++)
		if (!members[i].name_off ||
		    g_hash_table_contains(subset->names, subset->strings + members[i].name_off))
			kept[i] = copy(subset, members[i].type);

	int id = (btf_is_union(type) ? btf__add_union : btf__add_struct)(
		subset->out, subset->strings + type->name_off, type->size);

	for (guint i = 0; i < btf_vlen(type); i++)
		if (kept[i] > 0)
			btf__add_field(subset->out, subset->strings + members[i].name_off, kept[i],
				       btf_member_bit_offset(type, i),
				       btf_member_bitfield_size(type, i));
	return id;
}

static int copy_anew(Subset *subset, const struct btf_type *type) // NOLINT(misc-no-recursion)
{
	const char *name = subset->strings + type->name_off;

	if (btf_is_composite(type))
		return copy_composite(subset, type);
	if (btf_is_ptr(type)) /* to CO-RE, all pointers are alike */
		return btf__add_ptr(subset->out, 0);
	if (btf_is_int(type))
		return btf__add_int(subset->out, name, type->size, btf_int_encoding(type));
	if (btf_is_any_enum(type))
		return btf__add_enum(subset->out, name, type->size);
	if (btf_is_array(type))
		return btf__add_array(subset->out, copy(subset, btf_array(type)->index_type),
				      copy(subset, btf_array(type)->type), btf_array(type)->nelems);
	return btf_is_mod(type) || btf_is_typedef(type) ? copy(subset, type->type) : 0;
}

static int copy(Subset *subset, guint32 id) // NOLINT(misc-no-recursion)
{
	int known = GPOINTER_TO_INT(g_hash_table_lookup(subset->copies, GUINT_TO_POINTER(id)));

	if (!known && id) {
		known = copy_anew(subset, type_of(subset, id));
		g_hash_table_insert(subset->copies, GUINT_TO_POINTER(id), GINT_TO_POINTER(known));
	}
	return known;
}

/* To CO-RE, "name___flavour" stands for "name". */
static void add_name(GHashTable *names, const struct btf *btf, guint32 offset)
{
	const char *name = btf__name_by_offset(btf, offset), *flavour = strstr(name, "___");

	g_hash_table_add(names, flavour ? g_strndup(name, flavour - name) : g_strdup(name));
}

static GHashTable *names_in(const struct btf *btf)
{
	GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint32 id = 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		for (guint i = 0; btf_is_composite(type) && i < btf_vlen(type); i++) {
			add_name(names, btf, type->name_off);
			add_name(names, btf, btf_members(type)[i].name_off);
		}
	}
	return names;
}

static int write_subset(const struct btf_header *header, const struct btf *wanted)
{
	const guint8 *data = (const guint8 *)header + header->hdr_len;
	g_autofree guint32 *offsets =
		g_new(guint32, header->type_len / sizeof(struct btf_type) + 2);
	g_autoptr(GHashTable) names = names_in(wanted), copies = g_hash_table_new(NULL, NULL);
	g_autoptr(GArray) roots = g_array_new(FALSE, FALSE, sizeof(guint32));
	Subset subset = {data + header->type_off,
			 (const char *)data + header->str_off,
			 offsets,
			 names,
			 copies,
			 btf__new_empty()};
	g_auto(Fd) file = memfd_create("kernel-types", MFD_CLOEXEC);
	guint32 size;

	for (guint32 at = 0, id = 1; at < header->type_len; id++) {
		const struct btf_type *type = (const struct btf_type *)(subset.types + at);

		if (btf_is_composite(type) && type->name_off &&
		    g_hash_table_contains(names, subset.strings + type->name_off))
			g_array_append_val(roots, id);
		offsets[id] = at;
		at += size_of(type);
	}
	for (guint i = 0; i < roots->len; i++)
		copy(&subset, g_array_index(roots, guint32, i));

	const void *bytes = btf__raw_data(subset.out, &size);
	gboolean is_written = bytes && write(file, bytes, size) == (gssize)size;

	btf__free(subset.out);
	return is_written ? g_steal_fd(&file) : -1;
}

int kernel_types_open(const struct btf *wanted)
{
	const char *path = "/sys/kernel/btf/vmlinux";
	/* From Linux 6.16 it can be mapped, which copies nothing. */
	g_autoptr(GMappedFile) mapped = g_mapped_file_new(path, FALSE, NULL);
	g_autofree char *read = NULL;

	if (!mapped && !g_file_get_contents(path, &read, NULL, NULL))
		return -1;
	return write_subset((const void *)(mapped ? g_mapped_file_get_contents(mapped) : read),
			    wanted);
}
