/* The walker's step for userspace, with the frames that the kernel leaves to it. */
#pragma once

#include "bpf/walk.h"

int jvm_x86_64_step(struct walk *walk);
int jvm_aarch64_step(struct walk *walk);
