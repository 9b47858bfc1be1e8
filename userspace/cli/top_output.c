#include "cli/top_output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/error.h"
#include "base/units.h"
#include "cli/cli.h"

#define KEPT_SIZE (1UL << 20)
#define PIPE_SIZE 65536

TopOutput *top_output_new(GError **error)
{
	g_auto(Fd) nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
	int ends[2];

	if (nothing < 0 || pipe2(ends, O_CLOEXEC)) {
		(void)error_failed(error, "cannot take the command's output: %s",
				   g_strerror(errno));
		return NULL;
	}
	fcntl(ends[0], F_SETFL, O_NONBLOCK);

	TopOutput output = {ends[0], ends[1], nothing, g_string_new(""), 0};

	nothing = -1;
	return g_memdup2(&output, sizeof(output));
}

void top_output_free(TopOutput *output)
{
	if (!output)
		return;
	fd_close(&output->reader);
	fd_close(&output->writer);
	fd_close(&output->nothing);
	g_string_free(output->text, TRUE);
	g_free(output);
}

CommandStreams top_output_streams(const TopOutput *output)
{
	return (CommandStreams){output->nothing, output->writer, output->writer};
}

void top_output_read(TopOutput *output)
{
	GString *text = output->text;
	char bytes[PIPE_SIZE];
	ssize_t size = read(output->reader, bytes, sizeof(bytes));

	g_string_append_len(text, bytes, MAX(size, 0));
	if (text->len < 2 * KEPT_SIZE)
		return;

	const char *cut = text->str + text->len - KEPT_SIZE;
	const char *newline = memchr(cut, '\n', KEPT_SIZE);
	gssize dropped = (newline ? newline + 1 : cut) - text->str;

	output->dropped += dropped;
	g_string_erase(text, 0, dropped);
}

void top_output_flush(TopOutput *output)
{
	g_autofree char *dropped = size_format(output->dropped);

	if (output->dropped)
		cli_say("the first %s of the command's output were not kept", dropped);
	fwrite(output->text->str, 1, output->text->len, stdout);
	fflush(stdout);
	g_string_truncate(output->text, 0);
	output->dropped = 0;
}
