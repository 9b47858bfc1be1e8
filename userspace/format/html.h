/* The viewer in web/, and the data that it shows. */
#pragma once

#include "base/clock.h"
#include "format/report.h"

/* A page of a longer stretch of history has no tracks: reading each sample's time would be slow. */
#define HTML_MAX_TIMED_RANGE (SECOND * 5 * 60)

/* One page that holds the viewer and the report, and needs no network. */
GBytes *html_write(const Report *report);

/* JSON for the viewer's setData(). It holds no '<', so it is safe inside a script element. */
GBytes *html_viewer_data(const Report *report);
void html_append_data(GString *out, const Report *report);
