/* The process from which all workers are forked. */
#pragma once

/* What the program does when it is run with WORKER_VERB. */
int spawner_main(void);
