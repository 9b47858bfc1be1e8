#include "format/input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/error.h"
#include "base/fd.h"
#include "format/read_limits.h"

#define CHUNK 65536
#define GZIP_WRAPPER 16

struct Input {
	GBytes *bytes; /* or else `fd` */
	Fd fd;
	guint64 size;	      /* as stored, where that is known beforehand */
	guint64 taken, given; /* so far, as stored and as expanded */
	gboolean is_gzip, has_ended;
	z_stream stream; /* its input is what has been taken and not yet used, gzipped or not */
	int status;
	GString *held;
	guint8 chunk[CHUNK];
};

static Input *make(GBytes *bytes, Fd fd, guint64 size)
{
	Input *input = g_new0(Input, 1);

	input->bytes = bytes;
	input->fd = fd;
	input->size = size;
	input->held = g_string_new(NULL);
	input->status = inflateInit2(&input->stream, MAX_WBITS + GZIP_WRAPPER);
	return input;
}

Input *input_new(GBytes *bytes)
{
	return make(g_bytes_ref(bytes), -1, g_bytes_get_size(bytes));
}

Input *input_open(const char *path, GError **error)
{
	g_auto(Fd) fd = path ? open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC) : dup(STDIN_FILENO);
	struct stat status;

	if (fd >= 0 && !fstat(fd, &status))
		return make(NULL, g_steal_fd(&fd), status.st_size);
	(void)error_failed(error, "%s", g_strerror(errno));
	return NULL;
}

void input_free(Input *input)
{
	if (!input)
		return;
	inflateEnd(&input->stream);
	g_clear_pointer(&input->bytes, g_bytes_unref);
	fd_close(&input->fd);
	g_string_free(input->held, TRUE);
	g_free(input);
}

/* Takes the next chunk as it is stored, which is empty at the end. */
static gboolean take(Input *input, GError **error)
{
	const guint8 *chunk = input->chunk;
	gsize size = 0;

	if (input->bytes && input->taken < input->size) {
		chunk = (const guint8 *)g_bytes_get_data(input->bytes, NULL) + input->taken;
		size = MIN(input->size - input->taken, CHUNK);
	}
	for (gssize got = 1; !input->bytes && got && size < CHUNK; size += got)
		if ((got = read(input->fd, input->chunk + size, CHUNK - size)) < 0)
			return error_failed(error, "%s", g_strerror(errno));
	if (!input->taken)
		input->is_gzip = size >= 2 && chunk[0] == 0x1f && chunk[1] == 0x8b;
	input->taken += size;
	input->stream.next_in = chunk;
	input->stream.avail_in = size;
	return TRUE;
}

static gboolean expand(Input *input, GError **error)
{
	z_stream *stream = &input->stream;
	gsize before = input->held->len;

	if (input->status == Z_STREAM_END && !stream->avail_in) {
		input->has_ended = TRUE;
		return TRUE;
	}
	/* `cat a.gz b.gz` is a valid file. */
	if (input->status == Z_STREAM_END)
		inflateReset(stream);
	stream->next_out = (guint8 *)g_string_set_size(input->held, before + CHUNK)->str + before;
	stream->avail_out = CHUNK;
	input->status = inflate(stream, Z_NO_FLUSH);
	g_string_truncate(input->held, before + CHUNK - stream->avail_out);
	return input->status == Z_OK || input->status == Z_STREAM_END ||
	       error_failed(error, "its gzip data is %s",
			    input->status == Z_BUF_ERROR ? "cut short" : "damaged");
}

static gboolean advance(Input *input, GError **error)
{
	z_stream *stream = &input->stream;

	if (!stream->avail_in && !take(input, error))
		return FALSE;
	if (input->is_gzip)
		return expand(input, error);
	g_string_append_len(input->held, (const char *)stream->next_in, stream->avail_in);
	input->has_ended = !stream->avail_in;
	stream->avail_in = 0;
	return TRUE;
}

gboolean input_fill(Input *input, gsize size, GError **error)
{
	while (input->held->len < size && !input->has_ended) {
		gsize before = input->held->len;

		if (!advance(input, error))
			return FALSE;
		input->given += input->held->len - before;
		if (MAX(MAX(input->given, input->taken), input->size) > MAX_STREAMED_BYTES)
			return error_failed(error, "it is over the limit of %u GiB",
					    (guint)(MAX_STREAMED_BYTES >> 30));
	}
	return TRUE;
}

gboolean input_fill_all(Input *input, GError **error)
{
	gsize limit = input->is_gzip ? MAX_EXPANDED_BYTES : MAX_WHOLE_BYTES;

	if (input->size <= MAX_WHOLE_BYTES && !input_fill(input, limit + 1, error))
		return FALSE;
	return (input->has_ended && input->held->len <= limit) ||
	       error_failed(error, "it %s the limit of %zu MiB",
			    input->is_gzip ? "expands past" : "is over", limit >> 20);
}

const GString *input_held(const Input *input)
{
	return input->held;
}

void input_drop(Input *input, gsize size)
{
	g_string_erase(input->held, 0, (gssize)size);
}

gboolean input_has_ended(const Input *input)
{
	return input->has_ended;
}
