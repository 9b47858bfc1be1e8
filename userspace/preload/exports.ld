/* next.c edits the library's own table of symbols, so that goes with the writable data. */
SECTIONS {
	.dynsym : {
		HIDDEN(own_symbols = .);
		*(.dynsym)
		HIDDEN(own_symbols_end = .);
	}
	.dynstr : {
		HIDDEN(own_names = .);
		*(.dynstr)
	}
} INSERT AFTER .data;
