def write_seeds(directory):
    (directory / "graph").write_text(
        "# note\na b 1/2 [003] 4.500000: 1000 cpu-clock:u:\n"
        "\tffffffff81000010 read+0x1f ([kernel.kallsyms])\n"
        "\t12 f(int)+0x4 (inlined)\n\t12 main (/bin/a (deleted))\n  a.c:3\n\n"
        "a 2 5.1: PERF_RECORD_EXIT(1:2)\n"
    )
    (directory / "flat").write_text("   a 2 4.5: 7 cycles:  12 g+0x1 (/tmp/perf-2.map)\n")
    (directory / "untimed").write_text("a 2 sched:sched_switch: x=1\n\t12 g (a)\n")
