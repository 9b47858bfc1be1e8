/* SPDX-License-Identifier: (MIT OR GPL-2.0-only) */
/*
 * The language runtimes. A row gives the name of the runtime's folder in userspace/runtime/ and of
 * its header in bpf/runtime/, its kind, and the kind of its frames. Stored profiles hold a row's
 * position, so add at the end.
 */
#pragma once

#define RUNTIMES(X) \
	X(python, RUNTIME_PYTHON, FRAME_PYTHON) \
	X(hotspot, RUNTIME_HOTSPOT, FRAME_JAVA) \
	X(v8, RUNTIME_V8, FRAME_JAVASCRIPT) \
	X(go, RUNTIME_GO, FRAME_GO) \
	X(otel, RUNTIME_OTEL, FRAME_OTEL) \
	X(php, RUNTIME_PHP, FRAME_PHP) \
	X(perl, RUNTIME_PERL, FRAME_PERL) \
	X(ruby, RUNTIME_RUBY, FRAME_RUBY) \
	X(erlang, RUNTIME_ERLANG, FRAME_ERLANG) \
	X(dotnet, RUNTIME_DOTNET, FRAME_DOTNET)

#define RUNTIME_KIND(name, kind, frame_kind) kind,

enum runtime_kind {
	RUNTIME_NONE,
	RUNTIMES(RUNTIME_KIND) RUNTIME_KIND_COUNT
};
