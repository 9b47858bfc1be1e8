#include "runtime/dotnet/layout.h"

#include <elf.h>
#include <jansson.h>

#include "base/machine.h"

#define DESCRIPTOR_MAGIC "DNCCDAC"
#define MAX_TEXT (256U << 10)
#define MAX_OFFSET 4096

typedef struct {
	char magic[8];
	guint32 flags, text_size;
	guint64 text;
	guint32 pointer_count, padding;
	guint64 pointers;
} ContractDescriptor;

#define FIXED_FIELD(name, type, field, offset) .name = (offset),

DotnetLayout dotnet_layout_fixed(guint32 version)
{
	DotnetLayout layout = {.version = version, DOTNET_FIELDS(FIXED_FIELD)};

	if (version == 8) {
		layout.dynamic_name = 24;
		layout.module_anchor = 264;
	}
	/* A mutex comes before it, which is larger there. */
	if (HOST_MACHINE == EM_AARCH64)
		layout.module_anchor += 8;
	return layout;
}

static json_t *member(const json_t *root, const char *group, const char *name)
{
	return json_object_get(json_object_get(root, group), name);
}

/* A value may come in an array, with its type; and a pointer's index does in another. */
static gboolean take_number(const json_t *value, guint32 *number)
{
	for (guint i = 0; i < 2 && json_is_array(value); i++)
		value = json_array_get(value, 0);
	*number = json_integer_value(value);
	return json_is_integer(value) && json_integer_value(value) >= 0 &&
	       json_integer_value(value) < MAX_OFFSET;
}

/* A contract's version stands for the algorithms that go with the offsets. */
static gboolean has_known_contracts(const json_t *root)
{
	return json_integer_value(member(root, "contracts", "ExecutionManager")) == 2 &&
	       json_integer_value(member(root, "contracts", "RuntimeTypeSystem")) == 1 &&
	       json_integer_value(member(root, "contracts", "Loader")) == 1;
}

#define TAKE_FIELD(name, type, field, offset) \
	is_known &= take_number(json_object_get(member(root, "types", type), field), &layout->name);

DescriptorReading dotnet_layout_read(DotnetLayout *layout, const Memory *memory, guint64 address)
{
	ContractDescriptor descriptor;

	if (!memory_read(memory, address, &descriptor, sizeof(descriptor)) ||
	    memcmp(descriptor.magic, DESCRIPTOR_MAGIC, sizeof(descriptor.magic)) != 0)
		return DESCRIPTOR_UNREADABLE;
	if (descriptor.text_size > MAX_TEXT)
		return DESCRIPTOR_UNKNOWN;

	g_autofree char *text = g_malloc0(descriptor.text_size + 1);

	if (!memory_read(memory, descriptor.text, text, descriptor.text_size))
		return DESCRIPTOR_UNREADABLE;

	json_auto_t *root = json_loads(text, 0, NULL);
	guint32 index;
	gboolean is_known =
		take_number(member(root, "globals", "ExecutionManagerCodeRangeMapAddress"),
			    &index) &&
		index < descriptor.pointer_count && has_known_contracts(root);

	DOTNET_FIELDS(TAKE_FIELD)
	if (!is_known)
		return DESCRIPTOR_UNKNOWN;
	layout->range_map = memory_peek(memory, descriptor.pointers + 8ULL * index, 8);
	/* Until it is relocated, a pointer is 0 or an offset in the library. */
	return layout->range_map >> 32 ? DESCRIPTOR_READ : DESCRIPTOR_UNREADABLE;
}
