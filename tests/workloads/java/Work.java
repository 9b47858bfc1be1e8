package demo;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** A share of CPU time, which a loaded machine does not shorten. */
final class Work {
    static final ThreadMXBean THREADS = ManagementFactory.getThreadMXBean();
    static volatile long sink;

    private final long end;

    Work(double seconds) {
        end = THREADS.getCurrentThreadCpuTime() + (long) (seconds * 1e9);
    }

    boolean isLeft() {
        return THREADS.getCurrentThreadCpuTime() < end;
    }
}
