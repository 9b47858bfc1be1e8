/*
 * When a JVM last freed methods or code. Userspace steps a frame some time after its sample, and
 * by then another method or compilation may have the address that the frame holds.
 */
#pragma once

#include "base/clock.h"
#include "runtime/hotspot/layout.h"

enum {
	REUSE_ARENA_DEATHS, /* from 16 */
	REUSE_SWEPT_CODE,   /* up to 19 */
	REUSE_CODE_EPOCH,   /* from 20 */
	REUSE_SYMBOLS
};

extern const char *const jvm_reuse_symbols[REUSE_SYMBOLS];

/* One of the JVM's counters, which goes up whenever it may have freed something of a kind. */
typedef struct {
	guint64 address;
	guint32 value;
	guint64 since; /* it has had that value from this time on */
} JvmFreeCount;

typedef struct {
	JvmFreeCount methods, code;
	guint64 checked;
} JvmReuse;

/* `symbols` are their addresses, or 0. */
JvmReuse jvm_reuse_new(const JvmLayout *layout, const Memory *memory,
		       const guint64 symbols[REUSE_SYMBOLS]);

/* Reads the counters. Unless it `must`, it leaves a recent reading as it is. */
void jvm_reuse_check(JvmReuse *reuse, const Memory *memory, const Clocks *clocks, gboolean must);
