"""Lines of logs."""

SEEDS = [
    "15:03:07.204 GET /cart timeout=30s took 1,200 ms",
    '::1 - - [14/Mar/2026:14:03:07 +0000] "GET /?a=5s HTTP/1.1" 200 612 "-" "curl" 0.900',
    '{"ts":1773496987.204,"start_time":"2026-03-14T14:03:06Z","duration_ms":900,"latency":0.9}',
    "Mar 14 15:03:07 web-1 shop[812]: 02/03/2026 3:03:07.2 PM CET in 1m30s, 900000µs",
    "traceparent: 00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01",
]


def write_seeds(directory):
    for number, text in enumerate(SEEDS):
        (directory / str(number)).write_text(text)
