package demo;

/** A class file spells the last letter of this method's name as two surrogates. */
public class Names {
    static void größe𐐀() {
        for (Work work = new Work(0.1); work.isLeft(); ) Work.sink++;
    }

    public static void main(String[] arguments) {
        größe𐐀();
    }
}
