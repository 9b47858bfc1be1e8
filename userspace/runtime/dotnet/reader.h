/* Names the frames of one .NET process, and puts back the callers that the walk passed over. */
#pragma once

#include "bpf/runtime/dotnet.h"
#include "runtime/dotnet/files.h"
#include "runtime/dotnet/layout.h"

typedef struct DotnetReader DotnetReader;

/* `layout` outlives it. */
DotnetReader *dotnet_reader_new(const DotnetLayout *layout, const Memory *memory,
				const DotnetFiles *files, gsize budget);
void dotnet_reader_free(DotnetReader *reader);

void dotnet_reader_read(DotnetReader *reader, const RuntimeSample *sample, RuntimeStack *stack);
/* What it has learnt for the walker. */
struct dotnet_layout dotnet_reader_walker(const DotnetReader *reader);

gsize dotnet_reader_size(const DotnetReader *reader);
void dotnet_reader_shed(DotnetReader *reader);
