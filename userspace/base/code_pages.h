/* The pages of this program and its libraries. */
#pragma once

/* Unmaps those that are read-only. What is still in use comes back from the page cache. */
void code_pages_release(void);
