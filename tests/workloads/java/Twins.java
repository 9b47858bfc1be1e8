package demo;

/** Six functions that share a name or a line take equal time. Tests look for the comments. */
public class Twins {
    static void burn() {
        for (int i = 0; i < 5000; i++) Work.sink++;
    }

    static void apart(int unused) {
        burn(); // of an int
    }

    static void apart(long unused) {
        burn(); // of a long
    }

    static void together(int[][] a) { burn(); } static void together(String a, boolean b) { burn(); } // on one line

    public static void main(String[] arguments) {
        Runnable one = () -> burn(), other = () -> burn(); // two lambdas
        for (Work work = new Work(0.2); work.isLeft(); ) {
            apart(1);
            apart(1L);
            together(null);
            together("", true);
            one.run();
            other.run();
        }
    }
}
