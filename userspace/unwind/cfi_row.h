/* One full row of call frame information, for the frames that a compact rule cannot describe. */
#pragma once

#include <glib.h>

/* DWARF registers 0 to 31, and PowerPC's link register (65) as 32. */
#define CFI_REGISTERS 33

/* Flat bytes with no pointers, so that it can come from the worker; it is checked as it is used. */
typedef struct CfiRow CfiRow;

/* No row is longer. */
#define CFI_ROW_MAX 4096

/* How many bytes at `row` to send. */
gsize cfi_row_size(const CfiRow *row);
/* A copy of untrusted bytes, to be freed with g_free(); NULL if they are not a row. */
CfiRow *cfi_row_new(const void *bytes, gsize size);

typedef struct {
	guint64 value[CFI_REGISTERS];
	guint64 known; /* a bit per register */
	guint64 pc;
} CfiRegisters;

typedef enum {
	CFI_FAILED,
	CFI_CALLER,	 /* `pc` is a return address */
	CFI_INTERRUPTED, /* a signal frame: `pc` is the next instruction to run */
	CFI_ENTRY,	 /* there is no caller */
} CfiStep;

typedef gboolean CfiRead(void *context, guint64 address, guint64 *word);

/* Turns a frame's registers into its caller's. They change only on success. */
CfiStep cfi_row_step(const CfiRow *row, CfiRegisters *registers, CfiRead *read, void *context);
