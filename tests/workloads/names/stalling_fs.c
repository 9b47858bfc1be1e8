/*
 * stalling_fs FOLDER MOUNT OPERATION: shows FOLDER at MOUNT, but never answers that operation when
 * it is smolder or one of its workers that asks.
 */
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fuse3/fuse.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *stalled;
static int folder;

static void stall(const char *operation)
{
	char path[64], name[32] = "";

	snprintf(path, sizeof(path), "/proc/%d/comm", fuse_get_context()->pid);

	int fd = open(path, O_RDONLY);
	int is_smolder = read(fd, name, sizeof(name) - 1) > 0 && !strncmp(name, "smolder", 7);

	close(fd);
	if (!is_smolder || (strcmp(stalled, operation) != 0 && strcmp(stalled, "all") != 0))
		return;
	printf("stalled %s of %s", operation, name);
	fflush(stdout);
	for (;;)
		pause();
}

static void *start(struct fuse_conn_info *connection, struct fuse_config *settings)
{
	/* So that the program's own pages are not among those that smolder waits for. */
	connection->max_readahead = 0;
	connection->want &= ~FUSE_CAP_AUTO_INVAL_DATA;
	settings->kernel_cache = 1;
	settings->attr_timeout = settings->entry_timeout = 0;
	puts("mounted");
	fflush(stdout);
	return NULL;
}

static int get_status(const char *path, struct stat *status, struct fuse_file_info *file)
{
	(void)file;
	stall("getattr");
	return fstatat(folder, path + 1, status, AT_EMPTY_PATH) ? -errno : 0;
}

static int open_file(const char *path, struct fuse_file_info *file)
{
	stall("open");
	file->fh = openat(folder, path + 1, O_RDONLY);
	return 0;
}

static int read_file(const char *path, char *bytes, size_t size, off_t offset,
		     struct fuse_file_info *file)
{
	(void)path;
	stall("read");
	return (int)pread((int)file->fh, bytes, size, offset);
}

static int flush_file(const char *path, struct fuse_file_info *file)
{
	(void)path;
	(void)file;
	stall("flush");
	return 0;
}

int main(int argc, char **argv)
{
	const struct fuse_operations operations = {.init = start,
						   .getattr = get_status,
						   .open = open_file,
						   .read = read_file,
						   .flush = flush_file};

	if (argc != 4)
		return 2;
	folder = open(argv[1], O_RDONLY);
	stalled = argv[3];
	return fuse_main(3, ((char *[]){argv[0], "-f", argv[2], NULL}), &operations, NULL);
}
