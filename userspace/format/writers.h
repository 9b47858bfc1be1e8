/* The writers that are reached only through a Format. */
#pragma once

#include "format/report.h"

GBytes *svg_write(const Report *report);
GBytes *text_write(const Report *report);
