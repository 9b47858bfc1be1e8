#include "worker/answers.h"

#include <errno.h>

#include <libdeflate.h>

#include "base/hash.h"
#include "elf/demangle.h"
#include "elf/dwarf_names.h"
#include "elf/go/program.h"
#include "elf/plt.h"
#include "elf/tls.h"
#include "elf/usdt.h"
#include "unwind/x86_probe_point.h"
#include "worker/dotnet.h"
#include "worker/returns.h"

#define REPLY_BYTES (256 << 10)
/* So that other files get their turn, and a worker that is slow is not taken for hung. */
#define REPLY_TIME (20 * G_TIME_SPAN_MILLISECOND)

G_STATIC_ASSERT(GO_FRAMES_MAX <= FRAMES_MAX);

typedef struct {
	QuestionKind kind;
	guint64 key;
	const char *text;
} Question;

static gboolean next_question(Cursor *questions, Question *question)
{
	question->kind = cursor_u8(questions);
	question->key = cursor_u64(questions);
	question->text = cursor_string(questions);
	return !questions->failed;
}

static void put_text(GByteArray *reply, const char *text)
{
	message_put(reply, text, strnlen(text, NAME_MAX_BYTES));
	message_put_u8(reply, 0);
}

static void answer_rules(Binary *binary, guint32 number, GByteArray *reply)
{
	RuleChunk chunk = unwind_table_chunk(binary_unwind(binary), number);

	message_put_u32(reply, chunk.rule_count);
	message_put(reply, chunk.rules, chunk.rule_count * sizeof(*chunk.rules));
	message_put(reply, chunk.rows, chunk.row_count * sizeof(*chunk.rows));
}

static void answer_row(Binary *binary, guint64 offset, GByteArray *reply)
{
	g_autofree CfiRow *row = unwind_table_row(binary_unwind(binary), offset);

	if (row)
		message_put(reply, row, cfi_row_size(row));
}

static char *stub_name(Binary *binary, guint64 address)
{
	PltTarget target;

	if (!plt_target(binary->image, address, &target))
		return NULL;

	const Segment *segment = image_segment(binary->image, target.resolver);

	g_autofree char *name = target.name ? demangle(target.name) : NULL;

	if (!name && segment)
		name = binary_function(binary, segment_offset(segment, target.resolver),
				       &(Stretch){0}, &(gboolean){0});
	return name ? g_strconcat(name, "@plt", NULL) : NULL;
}

/* Leaves no more of a stretch than so many bytes on each side of `offset`. */
static void narrow(Stretch *stretch, guint64 offset, guint64 before, guint64 after)
{
	guint16 at = offset & STRETCH_BLOCK_MASK;

	stretch->first = at - MIN(before, (guint64)(at - stretch->first));
	stretch->last = at + MIN(after, (guint64)(stretch->last - at));
}

/* Without a name, `start` is set to that of the unwind entry, if there is one. */
static char *function_name(Binary *binary, guint64 offset, guint64 address, guint64 *start,
			   Stretch *stretch, gboolean *is_folded)
{
	char *name = binary_function(binary, offset, stretch, is_folded);
	guint64 end = 0;

	if (name)
		return name;
	name = stub_name(binary, address);
	/* Assembly often gives a function no size, and then its unwind entry has the extent. */
	if (!name && unwind_table_function(binary_unwind(binary), offset, start, &end))
		name = binary_function(binary, offset - (address - *start), &(Stretch){0},
				       is_folded);
	/* One entry covers many stubs, and a function's last byte may stand for a trampoline. */
	if (address >= *start && address + 1 < end && !plt_may_hold(binary->image, address))
		narrow(stretch, offset, address - *start, end - address - 2);
	else
		narrow(stretch, offset, 0, 0);
	return name ?: g_strdup("");
}

static void answer_frames(Binary *binary, const Question *question, GByteArray *reply)
{
	SourceFrame frames[FRAMES_MAX];
	g_autofree char *name = NULL;
	gboolean more = FALSE, is_folded = FALSE;
	Stretch stretch = {0, STRETCH_BLOCK_MASK};
	guint64 address;

	if (!image_address(binary->image, question->key, &address))
		return;
	binary_prepare_for_frames(binary);
	if (binary_lacks_split(binary, address))
		return;

	guint64 start = address;
	guint length = binary->go ? go_table_frames(binary->go, address, frames) : 0;

	if (!length) {
		name = *question->text ? g_strdup(question->text)
				       : function_name(binary, question->key, address, &start,
						       &stretch, &is_folded);
	}
	/* The lines and inlined calls of folded code are those of any one of its functions. */
	if (!length && !is_folded) {
		more = binary->debug_may_say_more || (binary->debug_may_name && !*name);
		length = binary_frames(binary, address, frames);
		if (length)
			frames[length - 1].name = dwarf_names_choose(name, frames[length - 1].name,
								     frames[length - 1].file);
	}
	/* Lines change within a function. */
	if (binary->go || more || binary->role != ROLE_QUICK)
		narrow(&stretch, question->key, 0, 0);
	if (!length)
		frames[length++] = (SourceFrame){name, "", 0, 0};
	message_put_u8(reply, more);
	message_put_u64(reply, start);
	message_put(reply, &stretch, sizeof(stretch));
	for (guint i = 0; i < length; i++) {
		if (!*frames[i].name && i + 1 < length)
			continue;
		message_put_u32(reply, frames[i].line);
		message_put_u32(reply, frames[i].start_line);
		put_text(reply, frames[i].name);
		put_text(reply, frames[i].file);
	}
}

/* Looks up all of a request's symbols, so that .symtab is passed over once at most. */
static GHashTable *find_symbols(const Image *image, Cursor questions)
{
	GHashTable *found = g_hash_table_new_full(hash_text, g_str_equal, NULL, g_free);
	g_autoptr(GHashTable) missing = g_hash_table_new(hash_text, g_str_equal);
	/* A static PIE has a .dynsym with nothing in it. */
	gboolean is_static = symbol_table_of(image, SHT_DYNSYM).length <= 1;
	Question question;

	while (next_question(&questions, &question)) {
		if (question.kind != QUESTION_SYMBOL &&
		    !(question.kind == QUESTION_EXPORT && is_static))
			continue;
		if (g_hash_table_contains(found, question.text))
			continue;

		GElf_Sym *symbol = g_new0(GElf_Sym, 1);

		g_hash_table_insert(found, (char *)question.text, symbol);
		if (!symbols_find_export(image, question.text, symbol))
			g_hash_table_insert(missing, (char *)question.text, symbol);
	}
	if (g_hash_table_size(missing)) {
		SymbolTable table = symbol_table_of(image, SHT_SYMTAB);

		symbols_find_all(&table, missing);
	}
	return found;
}

static guint32 probe_point(const Image *image, const GElf_Sym *symbol)
{
	Cursor code = image_at(image, symbol->st_value);

	if (image->header.e_machine == EM_PPC64)
		return PPC64_LOCAL_ENTRY_OFFSET(symbol->st_other);
	return image->header.e_machine == EM_X86_64 && GELF_ST_TYPE(symbol->st_info) == STT_FUNC
		       ? x86_probe_point(cursor_slice(&code, symbol->st_size))
		       : 0;
}

static void answer_symbol(const Image *image, const Question *question, GHashTable *found,
			  GByteArray *reply)
{
	GElf_Sym exported;
	const GElf_Sym *symbol = g_hash_table_lookup(found, question->text);

	if (question->kind == QUESTION_EXPORT && symbol_table_of(image, SHT_DYNSYM).length > 1)
		symbol = symbols_find_export(image, question->text, &exported) ? &exported : NULL;
	if (!symbol || symbol->st_shndx == SHN_UNDEF)
		return;

	/* A thread-local symbol's value is its place in the TLS block. */
	const Segment *segment = GELF_ST_TYPE(symbol->st_info) == STT_TLS
					 ? NULL
					 : image_segment(image, symbol->st_value);
	Symbol answer = {symbol->st_value, symbol->st_size,
			 segment ? segment_offset(segment, symbol->st_value) : 0,
			 probe_point(image, symbol), SYMBOL_OTHER};

	if (GELF_ST_TYPE(symbol->st_info) == STT_OBJECT)
		answer.kind = SYMBOL_DATA;
	else if (GELF_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC)
		answer.kind = SYMBOL_INDIRECT;
	message_put(reply, &answer, sizeof(answer));
}

static void put_site(GByteArray *reply, const UsdtSite *site)
{
	message_put_u64(reply, site->offset);
	message_put_u64(reply, site->semaphore);
	put_text(reply, site->arguments);
}

static void answer_usdt(const Image *image, const char *probe, GByteArray *reply)
{
	g_autoptr(GArray) sites = usdt_sites(image, probe);

	for (guint i = 0; i < sites->len; i++)
		put_site(reply, &g_array_index(sites, UsdtSite, i));
}

static void answer_returns(Binary *binary, guint64 offset, GByteArray *reply)
{
	g_autoptr(GArray) returns = returns_of(binary, offset);

	for (guint i = 0; returns->len <= USDT_SITES_MAX && i < returns->len; i++)
		put_site(reply, &(UsdtSite){g_array_index(returns, guint64, i), 0, ""});
}

/* Of whole pages of code, as they are mapped: with zeros after the file's end. */
static void answer_checksum(const Image *image, const Question *question, GByteArray *reply)
{
	static const guint8 zeros[1 << 16];
	guint64 size = g_ascii_strtoull(question->text, NULL, 10), offset = question->key;

	if (offset >= image->size || size > image->size - offset + sizeof(zeros))
		return;

	guint64 present = MIN(size, image->size - offset);
	guint32 checksum = libdeflate_crc32(0, image->bytes + offset, present);

	message_put_u64(reply, libdeflate_crc32(checksum, zeros, size - present));
}

static void answer(Binary *binary, const Question *question, GHashTable *symbols, GByteArray *reply)
{
	guint64 address;
	TlsSymbol variable;
	GoProgram program;

	if (!binary->image->elf && question->kind != QUESTION_METHOD)
		return;
	switch (question->kind) {
	case QUESTION_RULES:
		answer_rules(binary, question->key, reply);
		break;
	case QUESTION_CFI_ROW:
		answer_row(binary, question->key, reply);
		break;
	case QUESTION_FRAMES:
		answer_frames(binary, question, reply);
		break;
	case QUESTION_SYMBOL:
	case QUESTION_EXPORT:
		answer_symbol(binary->image, question, symbols, reply);
		break;
	case QUESTION_ADDRESS:
		if (image_address(binary->image, question->key, &address))
			message_put_u64(reply, address);
		break;
	case QUESTION_CHECKSUM:
		answer_checksum(binary->image, question, reply);
		break;
	case QUESTION_TLS:
		if (tls_find_export(binary->image, question->text, &variable))
			message_put(reply, &variable, sizeof(variable));
		break;
	case QUESTION_GO:
		if (go_program_read(binary->image, &program))
			message_put(reply, &program, sizeof(program));
		break;
	case QUESTION_METHOD:
		dotnet_answer_method(binary, question->key, question->text, reply);
		break;
	case QUESTION_DOTNET:
		dotnet_answer_version(binary->image, reply);
		break;
	case QUESTION_USDT:
		answer_usdt(binary->image, question->text, reply);
		break;
	case QUESTION_RETURNS:
		answer_returns(binary, question->key, reply);
		break;
	}
}

GByteArray *answers_for(Binary *binary, Cursor questions)
{
	g_autoptr(GHashTable) symbols = find_symbols(binary->image, questions);
	GByteArray *reply = message_new(REPLY_ANSWERS);
	gint64 deadline = g_get_monotonic_time() + REPLY_TIME;
	Question question;

	message_put_string(reply, binary->image->build_id);

	guint loss_at = reply->len;

	message_put_u8(reply, CAUSE_NONE);
	message_put_u8(reply, FALSE);
	errno = 0;
	while (next_question(&questions, &question)) {
		guint start = reply->len;

		message_put_u32(reply, 0);
		answer(binary, &question, symbols, reply);
		if (binary->need == NEED_SPLIT) {
			g_byte_array_set_size(reply, start);
			break;
		}
		message_close_part(reply, start);
		if (reply->len > REPLY_BYTES || g_get_monotonic_time() > deadline)
			break;
	}
	/* libdw passes a want of memory off as a want of lines. */
	if (binary->info && errno == ENOMEM)
		binary->loss = CAUSE_TOO_LARGE;
	reply->data[loss_at] = binary->loss;
	reply->data[loss_at + 1] = binary_lacks_index(binary);
	if (binary->need == NEED_SPLIT && reply->len == loss_at + 2)
		g_clear_pointer(&reply, g_byte_array_unref);
	return reply;
}
