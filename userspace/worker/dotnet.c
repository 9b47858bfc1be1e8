#include "worker/dotnet.h"

#include "assembly/pe.h"

#define VERSION_MARK "@(#)Version "

Image *dotnet_map_assembly(int fd)
{
	g_autoptr(Image) image = image_map_bytes(fd);

	return image && pe_open(&(PeFile){0}, cursor_of(image->bytes, image->size))
		       ? g_steal_pointer(&image)
		       : NULL;
}

void dotnet_answer_method(Binary *binary, guint64 offset, const char *text, GByteArray *reply)
{
	MethodQuestion question = {.offset = offset};
	char *rest;

	question.method = g_ascii_strtoull(text, &rest, 16);
	question.type = g_ascii_strtoull(rest, &rest, 16);
	question.il_offset = g_ascii_strtoull(rest, NULL, 16);
	if (!binary->assemblies)
		binary->assemblies =
			assemblies_new(cursor_of(binary->image->bytes, binary->image->size));

	g_auto(MethodAnswer) answer = assemblies_answer(binary->assemblies, &question);

	if (answer.wanted_pdb) {
		g_free(binary->split_path);
		binary->split_path = g_strdup(answer.wanted_pdb);
		binary->need = NEED_SPLIT;
	} else if (answer.name && strlen(answer.name) <= NAME_MAX_BYTES) {
		const char *file = answer.lines.file ?: "";

		message_put_u32(reply, answer.lines.line);
		message_put_u32(reply, answer.lines.first_line);
		message_put_string(reply, answer.name);
		message_put_string(reply, strlen(file) <= NAME_MAX_BYTES ? file : "");
	}
}

void dotnet_supply_pdb(Binary *binary, const Descriptors *files)
{
	for (guint i = 0; i < files->length; i++) {
		Image *image = image_map_bytes(files->fds[i]);

		if (!image)
			continue;

		g_autoptr(GBytes) file = g_bytes_new_with_free_func(
			image->bytes, image->size, (GDestroyNotify)image_free, image);

		assemblies_offer_pdb(binary->assemblies, file);
	}
}

/* No symbol leads to it. It is in the data, which comes last. */
void dotnet_answer_version(const Image *image, GByteArray *reply)
{
	for (guint i = image->segment_count; i-- > 0;) {
		Cursor bytes = image_at(image, image->segments[i].span.start);
		const guint8 *mark =
			memmem(bytes.at, cursor_left(&bytes), VERSION_MARK, strlen(VERSION_MARK));

		if (!mark)
			continue;
		cursor_seek(&bytes, mark - bytes.start + strlen(VERSION_MARK));
		message_put_u64(reply, g_ascii_strtoull(cursor_string(&bytes), NULL, 10));
		return;
	}
}
