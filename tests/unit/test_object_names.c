/* Names, lines and symbols through the real workers, against binutils. */
#include <fcntl.h>

#include "object/entry.h"
#include "tests/unit/support/naming.h"
#include "worker/answers.h"

#define LIBRARY "gcc -O1 -fno-toplevel-reorder -shared -fPIC $W/symbols.c"

static char *frames_text(const Naming *naming, Object *object, guint64 offset, gboolean with_names)
{
	GString *text = g_string_new("");
	SourceFrames found;

	naming_await(naming, object_frames(object, offset, URGENCY_NONE, &found));
	for (guint i = 0; i < found.length; i++) {
		g_autofree char *file = g_path_get_basename(found.frames[i].file);

		g_string_append_printf(text, "%s %s:%u\n", with_names ? found.frames[i].name : "",
				       file, found.frames[i].line);
	}
	return g_string_free(text, FALSE);
}

/* Compares every byte of a function in `program` with what addr2line finds in `full`. */
static void assert_like_addr2line(const Naming *naming, const char *symbol, gboolean with_names)
{
	Object *full = naming_open(naming, "full"), *object = naming_open(naming, "program");
	g_autoptr(GString) ours = g_string_new("");
	Symbol function;

	g_assert_cmpint(naming_await(naming, object_symbol(full, symbol, &function)), ==,
			ANSWER_READY);
	for (guint64 i = 0; i < function.size; i++) {
		g_autofree char *text =
			frames_text(naming, object, function.offset + i, with_names);

		g_string_append(ours, text);
	}

	g_autofree char *theirs = naming_output(
		naming,
		"printf '%%x\\n' $(seq %zu %zu) | addr2line -e full -fis | sed 's/ (discr.*//; s/:?/:0/; s/<artificial>/inlines.c/' |"
		"paste -d' ' - - | sed '%s'",
		(gsize)function.address, (gsize)(function.address + function.size - 1),
		with_names ? "" : "s/^[^ ]*//");

	g_assert_cmpstr(ours->str, ==, theirs);
	g_assert_true(!with_names || strstr(ours->str, "inner inlines.c:"));
	object_unref(full);
	object_unref(object);
}

static void test_inlines(Naming *naming, const void *recipe)
{
	naming_run(naming,
		   "S=\"-O1 -g $W/inlines.c -o full\"; %s; [ -e program ] || cp full program",
		   (const char *)recipe);
	assert_like_addr2line(naming, "hot", TRUE);
}

/* The frames of each byte of a function. */
static char *function_text(const Naming *naming, const char *file, const char *symbol)
{
	Object *object = naming_open(naming, file);
	GString *all = g_string_new("");
	Symbol function;

	g_assert_cmpint(naming_await(naming, object_symbol(object, symbol, &function)), ==,
			ANSWER_READY);
	for (guint64 i = 0; i < function.size; i++) {
		g_autofree char *text = frames_text(naming, object, function.offset + i, TRUE);

		g_string_append(all, text);
	}
	object_unref(object);
	return g_string_free(all, FALSE);
}

/* The same code is built with its DWARF whole, and split. A second unit comes before it. */
static void test_split(Naming *naming, const void *recipe)
{
	naming_run(naming,
		   "B=\"-c -O2 -g -DENTRY=entry $W/same_static.c $W/inlines.c\";"
		   "S=$B; %1$.*2$s; gcc same_static.o inlines.o -o full;"
		   "S=\"$B -gsplit-dwarf\"; %1$s; gcc same_static.o inlines.o -o program;"
		   "[ ! -e p ] || mv p program.dwp",
		   (const char *)recipe, (int)strcspn(recipe, ";"));

	g_autofree char *whole = function_text(naming, "full", "hot");
	g_autofree char *split = function_text(naming, "program", "hot");

	g_assert_nonnull(strstr(whole, "inner inlines.c:"));
	g_assert_cmpstr(split, ==, whole);
	g_assert_cmpuint(naming_count(naming, "split_dwarf_missing"), ==, 0);
}

static void test_split_of_another_build(Naming *naming, G_GNUC_UNUSED const void *data)
{
	naming_run(naming, "S=\"-c -O1 -g -gsplit-dwarf $W/inlines.c\"; gcc $S;"
			   "gcc inlines.o -o program; gcc $S -DHOT=other");

	g_autofree char *text = function_text(naming, "program", "hot");

	g_assert_null(strstr(text, "inner"));
	g_assert_cmpuint(naming_count(naming, "split_dwarf_missing"), ==, 1);
}

static void test_first_lines(Naming *naming, G_GNUC_UNUSED const void *data)
{
	g_autofree char *expected = naming_output(
		naming, "gcc -O1 -g $W/inlines.c -o program;"
			"grep -n ' void [A-Za-z]*(unsigned' $W/inlines.c | cut -d: -f1");
	Object *object = naming_open(naming, "program");
	guint64 offset = naming_offset(naming, object, "hot") + 8;
	g_autoptr(GString) lines = g_string_new("");
	SourceFrames found;

	naming_await(naming, object_frames(object, offset, URGENCY_NONE, &found));
	for (guint i = 0; i < found.length; i++)
		g_string_append_printf(lines, "%u\n", found.frames[i].start_line);
	g_assert_cmpstr(lines->str, ==, expected);
	object_unref(object);
}

static void test_cpp(Naming *naming, const void *compiler)
{
	naming_run(naming, "%s -O1 -g $W/scopes.cc -o full; cp full program",
		   (const char *)compiler);

	g_autofree char *symbol =
		naming_output(naming, "nm full | grep -o '_ZN4shop.*5total[^.]*$'");
	Object *object = naming_open(naming, "program");
	g_autoptr(GString) all = g_string_new("");
	Symbol function;

	naming_await(naming, object_symbol(object, g_strchomp(symbol), &function));
	for (guint64 i = 0; i < function.size; i++) {
		SourceFrames found;

		naming_await(naming,
			     object_frames(object, function.offset + i, URGENCY_NONE, &found));
		for (guint k = found.length; k-- > 0;)
			g_string_append_printf(all, "%s%s", found.frames[k].name, k ? ";" : "\n");
	}
	g_assert_nonnull(strstr(all->str, "\nshop::Basket<int>::total;shop::Basket<int>::count;"
					  "shop::(anonymous namespace)::weigh\n"));
	assert_like_addr2line(naming, "main", FALSE);
	object_unref(object);
}

/* What a reader says of one byte, with no cache in between. */
static char *name_by_itself(Binary *binary, guint64 offset)
{
	g_autoptr(GByteArray) question = g_byte_array_new();
	EntryHeap heap;

	entry_heap_init(&heap);

	Entry *entry = entry_new(&heap, &(Entry){.kind = QUESTION_FRAMES, .key = offset});

	entry_put_question(entry, question);

	g_autoptr(GByteArray) reply = answers_for(binary, cursor_of(question->data, question->len));
	Cursor cursor = cursor_of(reply->data, reply->len);

	cursor_bytes(&cursor, sizeof(guint32) + 1); /* its size and type */
	cursor_string(&cursor);
	cursor_bytes(&cursor, 2);
	g_assert_true(
		entry_take(&heap, entry, cursor_slice(&cursor, cursor_u32(&cursor)), "program"));

	char *name = g_strdup(((const SourceFrame *)entry->data)->name);

	entry_free(&heap, entry);
	entry_heap_clear(&heap);
	return name;
}

static void test_stretches(Naming *naming, const void *command)
{
	naming_run(naming, "%s -o program", (const char *)command);

	g_autofree char *path = g_build_filename(naming->folder, "program", NULL);
	g_auto(Fd) fd = open(path, O_RDONLY);
	Binary *binary = binary_new(image_map(fd, &(Cause){0}), ROLE_QUICK, 0);
	Object *object = naming_open(naming, "program");
	guint bytes = 0, asked = 0;

	for (guint64 i = 0; i < binary->image->size; i++) {
		guint64 offset = i * 7919 % binary->image->size;

		if (!image_code_segment(binary->image, offset) || bytes++ > 20000)
			continue;

		g_autofree char *expected = name_by_itself(binary, offset);

		asked += object_frames(object, offset, URGENCY_NONE, &(SourceFrames){0}) ==
			 ANSWER_PENDING;
		g_assert_cmpstr(naming_name(naming, object, offset), ==, expected);
	}
	g_assert_cmpuint(asked, <, MIN(bytes, 20000) * 3 / 4);
	object_unref(object);
	binary_free(binary);
}

static void test_wrong_debug_file(Naming *naming, const void *flags)
{
	naming_run(naming,
		   "gcc -O1 -g %1$s $W/inlines.c -o full; objcopy --only-keep-debug full d;"
		   "objcopy -S --add-gnu-debuglink=d full program;"
		   "gcc -O1 -g %1$s -DHOT=cold $W/inlines.c -o d",
		   (const char *)flags);

	Object *full = naming_open(naming, "full"), *object = naming_open(naming, "program");
	guint64 offset = naming_offset(naming, full, "hot");

	g_assert_true(g_str_has_prefix(naming_name(naming, object, offset), "program+0x"));
	object_unref(full);
	object_unref(object);
}

static void test_extents(Naming *naming, G_GNUC_UNUSED const void *data)
{
	naming_run(naming, LIBRARY " -Wl,-Ttext-segment=0x50000 -o full; strip full -o lib.so");

	Object *full = naming_open(naming, "full"), *object = naming_open(naming, "lib.so");
	guint64 unexported = naming_offset(naming, full, "unexported");
	g_autofree char *start = naming_output(
		naming, "nm full | sed -n 's/^0*\\(.*\\) t unexported/lib.so+0x\\1/p'");

	g_assert_cmpstr(naming_name(naming, object, unexported - 1), ==, "known_at_length");
	g_assert_cmpstr(naming_name(naming, object, unexported), ==, g_strchomp(start));
	g_assert_cmpstr(naming_name(naming, object, unexported + 8), ==, start);
	g_assert_cmpstr(naming_name(naming, full, unexported + 8), ==, "unexported");
	g_assert_cmpstr(naming_name(naming, object, naming_offset(naming, full, "sizeless") + 4),
			==, "sizeless");
	g_assert_true(g_str_has_prefix(
		naming_name(naming, object, naming_offset(naming, full, "bare_label") + 4),
		"lib.so+"));
	object_unref(full);
	object_unref(object);
}

static void test_stubs(Naming *naming, const void *flags)
{
	naming_run(naming, LIBRARY " %s -o lib.so", (const char *)flags);

	/* The one function that `unexported` calls. */
	g_autofree char *target =
		naming_output(naming, "objdump -dF --disassemble=unexported lib.so |"
				      "sed -n 's/.*\\(call\\|bl\\).*Offset: 0x\\(.*\\))/\\2/p'");
	Object *object = naming_open(naming, "lib.so");
	guint64 offset = g_ascii_strtoull(target, NULL, 16);

	for (guint i = 0; i < 6; i++)
		g_assert_true(g_regex_match_simple("^printf[@$]plt$",
						   naming_name(naming, object, offset + i), 0, 0));
	object_unref(object);
}

static void test_arm64_stubs(Naming *naming, G_GNUC_UNUSED const void *data)
{
	g_autofree char *listing = naming_output(
		naming,
		"echo 'int near(void), far(void); int f(void) { return near() + far(); }' |"
		"clang --target=aarch64-linux-gnu -xc - -shared -nostdlib -fuse-ld=lld -o lib.so;"
		"readelf -SW lib.so | sed -n 's/.* \\.plt  *PROGBITS *[^ ]* \\([^ ]*\\).*/\\1/p'");
	Object *object = naming_open(naming, "lib.so");
	guint64 section = g_ascii_strtoull(listing, NULL, 16);

	/* The first 32 bytes call the loader. */
	g_assert_true(g_str_has_prefix(naming_name(naming, object, section + 8), "lib.so+"));
	for (guint i = 0; i < 32; i += 4)
		g_assert_cmpstr(naming_name(naming, object, section + 32 + i), ==,
				i < 16 ? "near@plt" : "far@plt");
	object_unref(object);
}

static void test_symbols(Naming *naming, const void *flags)
{
	naming_run(naming, LIBRARY " %s -o lib.so", (const char *)flags);

	g_autofree char *listing =
		naming_output(naming, "nm -PS --defined-only lib.so | grep -v ' $'");
	g_auto(GStrv) lines = g_strsplit(g_strchomp(listing), "\n", -1);
	Object *object = naming_open(naming, "lib.so");
	Symbol symbol;

	g_assert_cmpuint(g_strv_length(lines), >=, 8);
	for (char **line = lines; *line; line++) {
		g_auto(GStrv) fields = g_strsplit(*line, " ", -1);

		g_assert_cmpint(naming_await(naming, object_symbol(object, fields[0], &symbol)), ==,
				ANSWER_READY);
		g_assert_cmphex(symbol.address, ==, g_ascii_strtoull(fields[2], NULL, 16));
		g_assert_cmphex(symbol.size, ==, g_ascii_strtoull(fields[3], NULL, 16));
		g_assert_cmpint(naming_await(naming, object_export(object, fields[0], &symbol)), ==,
				g_ascii_isupper(*fields[1]) ? ANSWER_READY : ANSWER_NONE);
	}
	g_assert_cmpint(naming_await(naming, object_symbol(object, "puts", &symbol)), ==,
			ANSWER_NONE);
	g_assert_cmpuint(naming_offset(naming, object, "exported_zeros"), ==, 0);

	g_autofree char *value =
		naming_output(naming, "od -An -td4 -N4 -j%zu lib.so",
			      (gsize)naming_offset(naming, object, "private_data"));
	guint64 address;

	g_assert_cmpstr(g_strstrip(value), ==, "5");
	naming_await(naming, object_symbol(object, "last", &symbol));
	naming_await(naming, object_address(object, symbol.offset, &address));
	g_assert_cmphex(address, ==, symbol.address);
	object_unref(object);
}

static void test_usdt(Naming *naming, G_GNUC_UNUSED const void *data)
{
	naming_run(naming, LIBRARY " -o lib.so");

	Object *object = naming_open(naming, "lib.so");
	guint64 site = naming_offset(naming, object, "probe_site");
	guint64 semaphore = naming_offset(naming, object, "semaphore");
	const UsdtSite *sites;
	guint length;

	g_assert_cmpint(naming_await(naming, object_usdt(object, "shop", "sal", &sites, &length)),
			==, ANSWER_NONE);
	g_assert_cmpint(naming_await(naming, object_usdt(object, "shop", "sale", &sites, &length)),
			==, ANSWER_READY);
	g_assert_cmpuint(length, ==, 1);
	g_assert_cmphex(sites->offset, ==, site);
	g_assert_cmphex(sites->semaphore, ==, semaphore);
	g_assert_cmpstr(sites->arguments, ==, "-4@$7");
	object_unref(object);
}

static void test_rules(Naming *naming, const void *recipe)
{
	naming_run(naming, "%s", (const char *)recipe);

	Object *full = naming_open(naming, "full"), *object = naming_open(naming, "program");
	guint64 offset = naming_offset(naming, full, "main");
	g_autofree char *id = naming_output(naming, "readelf -n full | sed -n 's/.*Build ID: //p'");
	const CfiRow *row;
	RuleChunk chunk;
	guint i = 0;

	g_assert_cmpint(naming_await(naming, object_cfi_row(object, offset, &row)), ==,
			ANSWER_READY);
	g_assert_cmpint(naming_await(naming, object_rules(object, offset >> CHUNK_SHIFT, &chunk)),
			==, ANSWER_READY);
	while (i + 1 < chunk.row_count && chunk.rows[i + 1].start <= offset % CHUNK_SIZE)
		i++;
	g_assert_cmpint(chunk.rules[chunk.rows[i].rule].kind, ==, RULE_CFA);
	g_assert_cmpstr(object_build_id(object), ==, g_strchomp(id));
	object_unref(full);
	object_unref(object);
}

static void test_vdso(Naming *naming, G_GNUC_UNUSED const void *data)
{
	Object *vdso = objects_open_vdso(naming->objects);
	const char *name = "__vdso_clock_gettime";
	Symbol symbol;

	if (naming_await(naming, object_export(vdso, name, &symbol)) == ANSWER_NONE)
		name = "__kernel_clock_gettime";
	g_assert_cmpstr(naming_name(naming, vdso, naming_offset(naming, vdso, name)), ==, name);
	object_unref(vdso);
}

static void test_million(Naming *naming, G_GNUC_UNUSED const void *data)
{
	naming_run(naming, "seq 0 999999 | sed 's/.*/f&: .long 0; .size f&, 4/' | as -o many.o;"
			   "ld -e 0 many.o -o many");

	Object *object = naming_open(naming, "many");
	guint64 first = naming_offset(naming, object, "f0");

	for (guint i = 0; i < 1000000; i += 997) {
		g_autofree char *name = g_strdup_printf("f%u", i);

		g_assert_cmpstr(naming_name(naming, object, first + (guint64)i * 4 + i % 4), ==,
				name);
	}

	g_autofree char *peak = naming_output(naming, "awk '/RssAnon/ {print $2}' /proc/%d/status",
					      naming_worker("smolder-quick"));

	/* Nearly all of this is the sanitizers'. */
	g_assert_cmpuint(g_ascii_strtoull(peak, NULL, 10), <, 100 << 10);
	g_assert_cmpuint(objects_usage(naming->objects).bytes, <, 1 << 20);
	object_unref(object);
}

#define SPLIT "objcopy --only-keep-debug full d; objcopy -S --add-gnu-debuglink=d full program"

int main(int argc, char **argv)
{
	naming_init(&argc, &argv);
	naming_add("/inlines/gcc", test_inlines, "gcc $S");
	naming_add("/inlines/dwarf-4-fixed-address", test_inlines, "gcc $S -gdwarf-4 -no-pie");
	naming_add("/inlines/link-time-optimized", test_inlines, "gcc $S -flto");
	naming_add("/inlines/clang-without-aranges", test_inlines,
		   "clang $S -gdwarf-4 -fuse-ld=lld");
	naming_add("/inlines/compressed", test_inlines, "gcc $S -gz");
	naming_add("/inlines/compressed-the-old-way", test_inlines, "gcc $S -gz=zlib-gnu");
	naming_add("/inlines/compressed-with-zstd", test_inlines,
		   "gcc $S; objcopy --compress-debug-sections=zstd full program");
	naming_add("/inlines/debug-link", test_inlines, "gcc $S;" SPLIT);
	naming_add("/inlines/debug-link-by-checksum", test_inlines,
		   "gcc $S -Wl,--build-id=none;" SPLIT "; mkdir .debug; mv d .debug");
	naming_add("/inlines/dwz", test_inlines,
		   "gcc $S; cp full program; cp full other; dwz -m shared -r program other");
	naming_add("/split/gcc", test_split, "gcc $S");
	naming_add("/split/gcc-dwarf-4-compressed", test_split, "gcc $S -gdwarf-4 -gz");
	naming_add("/split/gcc-package", test_split, "gcc $S -gdwarf-4; dwp *.dwo -o p; rm *.dwo");
	naming_add("/split/clang-package", test_split,
		   "clang $S -ffunction-sections; llvm-dwp *.dwo -o p; rm *.dwo");
	naming_add("/split/another-build", test_split_of_another_build, NULL);
	naming_add("/first-lines", test_first_lines, NULL);
	naming_add("/cpp/gcc", test_cpp, "g++");
	naming_add("/cpp/clang", test_cpp, "clang++ -gdwarf-4");
	naming_add("/wrong-debug-file/by-build-id", test_wrong_debug_file, "");
	naming_add("/wrong-debug-file/by-checksum", test_wrong_debug_file, "-Wl,--build-id=none");
	naming_add("/never-a-neighbour", test_extents, NULL);
	naming_add("/one-answer-for-a-function/symbols", test_stretches, LIBRARY);
	naming_add("/one-answer-for-a-function/stripped", test_stretches, LIBRARY " -s");
	naming_add("/one-answer-for-a-function/static", test_stretches,
		   "gcc -O1 -static -s $W/inlines.c");
	naming_add("/stubs/bfd", test_stubs, "");
	naming_add("/stubs/bfd-ibt", test_stubs, "-fcf-protection -Wl,-z,ibtplt,-z,now");
	naming_add("/stubs/lld", test_stubs, "-fuse-ld=lld");
	naming_add("/stubs/mold", test_stubs, "-fuse-ld=mold");
	naming_add("/stubs/arm64", test_arm64_stubs, NULL);
	naming_add("/symbols/gnu-hash", test_symbols, "-Wl,--hash-style=gnu");
	naming_add("/symbols/sysv-hash-lld", test_symbols, "-Wl,--hash-style=sysv -fuse-ld=lld");
	naming_add("/usdt", test_usdt, NULL);
	naming_add("/rules/eh-frame", test_rules,
		   "gcc -O1 $W/inlines.c -o full; strip full -o program");
	naming_add("/rules/in-debug-file", test_rules,
		   "gcc -O1 -g -fno-asynchronous-unwind-tables $W/inlines.c -o full;" SPLIT);
	naming_add("/vdso", test_vdso, NULL);
	naming_add("/a-million-functions", test_million, NULL);
	return g_test_run();
}
