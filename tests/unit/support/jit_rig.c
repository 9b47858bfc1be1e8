#include "tests/unit/support/jit_rig.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/fd.h"

void jit_rig_set_up(JitRig *rig, const void *unused G_GNUC_UNUSED)
{
	*rig = (JitRig){.clocks = clocks_new(), .root = root_of_process(getpid(), NULL)};
	rig->jit =
		jit_new(rig->clocks, 1 << 20, (JitDeadlines){0, 600 * SECOND, 600 * SECOND}, NULL);
	rig->process = jit_process_new(jit_shared(rig->jit), getpid(), clocks_now(rig->clocks));
	rig->folder = g_dir_make_tmp("smolder-jit-XXXXXX", NULL);
	rig->map = g_strdup_printf("/tmp/perf-%d.map", getpid());
	rig->dump = g_strdup_printf("%s/jit-%d.dump", rig->folder, getpid());
	unlink(rig->map);
	jit_process_identify(rig->process, rig->root);
}

void jit_rig_tear_down(JitRig *rig, const void *unused G_GNUC_UNUSED)
{
	unlink(rig->map);
	unlink(rig->dump);
	rmdir(rig->folder);
	jit_code_unref(rig->code);
	jit_process_unref(rig->process);
	jit_free(rig->jit);
	root_unref(rig->root);
	clocks_free(rig->clocks);
	g_free(rig->folder);
	g_free(rig->map);
	g_free(rig->dump);
}

void jit_rig_append(const char *path, const void *bytes, gsize size)
{
	g_auto(Fd) fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0600);

	g_assert_cmpint(write(fd, bytes, size), ==, size);
}

JitQuery jit_rig_sample(const JitRig *rig)
{
	return (JitQuery){.time = clocks_now(rig->clocks)};
}

JitQuery jit_rig_write_map(JitRig *rig, const char *text)
{
	struct stat status;

	jit_rig_append(rig->map, text, strlen(text));
	g_assert_no_errno(stat(rig->map, &status));

	JitQuery query = jit_rig_sample(rig);

	query.version = (struct perf_map_version){
		.length = status.st_size, .inode = status.st_ino, .pid = getpid()};
	jit_process_note_version(rig->process, query.time, &query.version);
	return query;
}

void jit_rig_map_dump(JitRig *rig)
{
	struct stat status;

	g_assert_no_errno(stat(rig->dump, &status));
	jit_process_map_dump(rig->process, rig->dump, 0x1000, 0x2000, status.st_ino);
}

const char *jit_rig_ask(JitRig *rig, JitProcess *process, JitQuery query, guint64 address)
{
	struct pollfd ready = {jit_fd(rig->jit), POLLIN, 0};
	Answer answer = ANSWER_PENDING;

	query.address = address;
	for (int round = 0; round < 4 && answer == ANSWER_PENDING; round++) {
		jit_flush(rig->jit);
		while (jit_is_reading(rig->jit) && poll(&ready, 1, -1) > 0)
			jit_dispatch(rig->jit);
		query.now = clocks_now(rig->clocks);
		g_clear_pointer(&rig->code, jit_code_unref);
		answer = jit_process_find(process, &query, &rig->code, &rig->cause);
	}
	if (answer != ANSWER_READY)
		return answer == ANSWER_PENDING ? "pending" : "none";
	rig->name = jit_code_name_at(rig->code, address);
	return rig->name.function;
}
