package demo;

import java.util.concurrent.ThreadLocalRandom;

/** Allocates 3 GB: three quarters as byte arrays and the rest as long arrays, in random order. */
public class Garbage {
    static volatile Object sink;

    static void bytes(int size) {
        sink = new byte[size];
    }

    static void longs(int size) {
        sink = new long[size / 8];
    }

    public static void main(String[] arguments) throws java.io.IOException {
        System.out.println("ready");
        System.in.read();
        for (long sum = 0; sum < 3_000_000_000L; ) {
            int size = ThreadLocalRandom.current().nextInt(1000, 3000);
            if (ThreadLocalRandom.current().nextInt(4) > 0) bytes(size);
            else longs(size);
            sum += size + 16;
        }
        System.out.println("done");
        System.in.readAllBytes();
    }
}
