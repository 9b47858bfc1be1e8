package demo;

import java.nio.charset.StandardCharsets;

/**
 * Loads, runs and unloads ROUNDS classes that differ only in their number, each on a thread of that
 * number. So the JVM gives one class's metadata and code addresses to the next. With -Dcalm=SECONDS,
 * it first ticks over for that long. With -Dstay=true, it keeps the last class until its input ends.
 */
public class Churn {
    public static class Guest000 implements Runnable {
        static long step000(long x) {
            for (long i = 0; i < 200; i++) x = x * 6364136223846793005L + (x >>> 7);
            return x;
        }

        public static volatile long sink;

        public void run() {
            for (int i = Integer.getInteger("steps"); i > 0; i--) sink = step000(sink);
        }
    }

    static class Loader extends ClassLoader {
        Class<?> define(String bytes) {
            byte[] file = bytes.getBytes(StandardCharsets.ISO_8859_1);
            return defineClass(null, file, 0, file.length);
        }
    }

    static void host(String model, String number) throws Exception {
        String bytes = model.replace("Guest000", "Guest" + number).replace("step000", "step" + number);
        Runnable guest = (Runnable) new Loader().define(bytes).getConstructor().newInstance();
        Thread thread = new Thread(guest, number);
        thread.start();
        thread.join();
    }

    public static void main(String[] arguments) throws Exception {
        byte[] file = Churn.class.getResourceAsStream("Churn$Guest000.class").readAllBytes();
        String model = new String(file, StandardCharsets.ISO_8859_1);
        long end = System.nanoTime() + Long.getLong("calm", 0) * 1_000_000_000L;
        while (System.nanoTime() < end) {
            for (long until = System.nanoTime() + 2_000_000; System.nanoTime() < until; ) Thread.onSpinWait();
            Thread.sleep(50);
        }
        for (int round = 0; round < Integer.parseInt(arguments[0]); round++) {
            System.gc();
            host(model, Integer.toString(100 + round));
        }
        if (Boolean.getBoolean("stay")) {
            System.out.println("done");
            System.in.read();
        }
    }
}
