package demo;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/** Splits SECONDS of CPU time 3:1 between two compiled methods. With "wait", it first warms up. */
public class JitSplit {
    static volatile long sink;

    static long heavy(long x) {
        for (int i = 0; i < 300_000; i++) x = x * 6364136223846793005L + (x >>> 7); // heavy's line
        return x;
    }

    static long light(long x) {
        for (int i = 0; i < 100_000; i++) x = x * 6364136223846793005L + (x >>> 7);
        return x;
    }

    static void round() {
        sink = heavy(sink + 1);
        sink = light(sink + 1);
    }

    static void spin(double seconds) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + (long) (seconds * 1e9);
        while (threads.getCurrentThreadCpuTime() < end) round();
    }

    public static void main(String[] arguments) {
        if (arguments.length > 1) {
            spin(0.5);
            System.out.println("warm");
        }
        spin(Double.parseDouble(arguments[0]));
    }
}
