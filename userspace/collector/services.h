/* What the stages use. loop.c makes and frees all of it. */
#pragma once

#include "base/notices.h"
#include "capture/capture.h"
#include "collector/policy.h"
#include "kernel/names.h"
#include "runtime/finder.h"

typedef struct GoHeaps GoHeaps;
typedef struct HeapFinder HeapFinder;
typedef struct HeapProbes HeapProbes;
typedef struct JitFrames JitFrames;
typedef struct Tracker Tracker;
typedef struct UnseenHeaps UnseenHeaps;

typedef struct {
	const CollectorConfig *config;
	Policy policy;
	Clocks *clocks;
	Notices *notices;
	StallGuard *guard;
	Capture *capture;
	Objects *objects;
	KernelNames *kernel_names;
	RuntimeFinder *runtimes;
	JitFrames *jit;
	UnseenHeaps *unseen_heaps;
	GoHeaps *go_heaps;
	HeapFinder *heap_finder;
	HeapProbes *heap_probes;
	Tracker *tracker;
} Services;
