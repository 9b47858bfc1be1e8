"""Two functions of one name, file name and line share the time as the arguments say."""

import sys

import billing.job
import search.job

for _ in range(10):
    billing.job.run(int(sys.argv[1]) * 50_000)
    search.job.run(int(sys.argv[2]) * 50_000)
