/* All that the quick reader does with a binary, and MiniDebugInfo. DWARF is libdw's to parse. */
#include "elf/links.h"
#include "elf/mini_debug.h"
#include "worker/answers.h"

static void put_question(GByteArray *questions, QuestionKind kind, guint64 key, const char *text)
{
	message_put_u8(questions, kind);
	message_put_u64(questions, key);
	message_put_string(questions, text);
}

int LLVMFuzzerTestOneInput(const guint8 *data, size_t size)
{
	Image *image = image_take(g_memdup2(data, size), size);

	if (!image)
		return 0;

	Binary *binary = binary_new(image, ROLE_QUICK, 0);
	g_autoptr(GByteArray) questions = g_byte_array_new();
	g_autofree char *shared_id = NULL;

	put_question(questions, QUESTION_SYMBOL, 0, "private_data");
	put_question(questions, QUESTION_EXPORT, 0, "last");
	put_question(questions, QUESTION_CHECKSUM, 0, "8192");
	put_question(questions, QUESTION_TLS, 0, "last");
	put_question(questions, QUESTION_GO, 0, "");
	put_question(questions, QUESTION_USDT, 0, "shop:sale");
	for (gsize offset = 0; offset < size; offset += size / 200 + 1) {
		put_question(questions, QUESTION_FRAMES, offset, "");
		put_question(questions, QUESTION_RETURNS, offset, "");
	}
	binary_wanted(binary);
	image_shared_link(image, &shared_id);
	binary->mini = mini_debug_open(image, &binary->loss);
	g_byte_array_unref(answers_for(binary, cursor_of(questions->data, questions->len)));
	binary_free(binary);
	return 0;
}
