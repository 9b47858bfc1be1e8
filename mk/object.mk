# Debug sections are inflated with libdeflate, which is three times as fast as zlib.
MODULE_LIBS += -ldeflate
