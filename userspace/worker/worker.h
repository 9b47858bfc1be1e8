/* The workers' main functions. Each serves requests until the main process closes its socket. */
#pragma once

#include "worker/message.h"
#include "worker/protocol.h"

/* Every worker has its socket here, where a signal handler can find it. */
#define WORKER_SOCKET STDIN_FILENO

/* `meter` is /proc/self/statm, opened while that was still allowed. */
void reader_serve(Role role, int meter);
void indexer_serve(void);
void opener_serve(void);
void downloader_serve(void);
