/* The marker that ends a parked goroutine's stack: this, the reason for its wait, and "]". */
#pragma once

#define PARKED_PREFIX "[parked: "
