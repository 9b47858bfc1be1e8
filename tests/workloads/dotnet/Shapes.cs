// Call trees of known shapes. Usage: Shapes SHAPE SECONDS, of CPU time.
// With HOLD set, it says "held" and waits for the end of its input. It then says "ready".
using System;
using System.Collections.Generic;
using System.IO;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading.Tasks;
using static System.Runtime.CompilerServices.MethodImplOptions;

namespace Shop;

public static class Till
{
    public static ulong Total = 1;

    [MethodImpl(NoInlining)]
    public static ulong Spin(int rounds)
    {
        ulong value = Total;
        for (int i = 0; i < rounds; i++) value = value * 6364136223846793005 + (value >> 7); // spin
        return Total = value;
    }

    // Once optimized, these have no frame pointer. The sums keep the calls from being tail calls.
    [MethodImpl(NoInlining)] static ulong Half() => Spin(2_500_000) + 1; // half
    [MethodImpl(NoInlining)] static ulong Third() => Spin(1_500_000) + 1;
    [MethodImpl(NoInlining)] static ulong Fifth() => Nested() + 1;
    [MethodImpl(NoInlining)] static ulong Nested() => Spin(1_000_000) + 1;

    [MethodImpl(NoInlining)]
    public static void Split()
    {
        Half(); // split
        Third();
        Fifth();
        Total++;
    }

    // Most of the time here goes to prologues, epilogues and dispatch stubs.
    interface IPrice { ulong Of(ulong item); }
    class Cheap : IPrice { [MethodImpl(NoInlining)] public ulong Of(ulong item) => Tiny(item) + 1; }
    class Dear : IPrice { [MethodImpl(NoInlining)] public ulong Of(ulong item) => Tiny(item) + Tiny(item + 1) + Tiny(item + 2); }
    static readonly IPrice[] Prices = { new Cheap(), new Dear() };
    [MethodImpl(NoInlining)] static ulong Tiny(ulong item) => item * 3;

    [MethodImpl(NoInlining)]
    public static void Calls()
    {
        for (ulong i = 0; i < 200_000; i++) Total += Prices[i & 1].Of(i);
    }

    // Optimized, this calls the write barrier without aligning the stack.
    class Pair { public object First, Second; }
    [MethodImpl(NoInlining)] static void Store(Pair pair, object first, object second) { pair.First = first; pair.Second = second; }

    [MethodImpl(NoInlining)]
    public static void Stores()
    {
        var pair = new Pair();
        for (int i = 0; i < 200_000; i++) Store(pair, Prices, pair);
    }

    // Every way to a return leads through a table of jumps, whose first entry throws.
    [MethodImpl(NoInlining)]
    static ulong Pick(int kind, ulong item) => kind switch
    {
        0 => throw new ArgumentException(), 1 => item * 5, 2 => item >> 1, 3 => item ^ 9, 4 => item - 7, 5 => item << 2, 6 => ~item, 7 => item | 64, 8 => item + 3,
        _ => throw new ArgumentException(item.ToString()),
    };

    [MethodImpl(NoInlining)]
    public static void Picks()
    {
        for (ulong i = 0; i < 200_000; i++) Total += Pick(1 + ((int)i & 7), i);
    }

    // It never returns, and is replaced by optimized code while it runs.
    [MethodImpl(NoInlining)]
    public static void Forever()
    {
        for (ulong i = 1; ; i++)
        {
            Total = Total * 31 + i;
            if (i % 40_000_000 == 0) Program.ExitIfDone();
        }
    }

    [MethodImpl(NoInlining)]
    public static void Handler()
    {
        try { throw new InvalidOperationException(); }
        catch (InvalidOperationException) { Spin(10_000_000); }
    }
}

public class Basket<TItem>
{
    public class Line
    {
        [MethodImpl(NoInlining)]
        public static async Task<ulong> Weigh<TUnit>()
        {
            await Task.CompletedTask;
            return Till.Spin(1_000_000) + 1; // weigh
        }
    }
}

public static unsafe class Sorter
{
    [DllImport("libc")]
    static extern void qsort(int* items, nuint count, nuint size, delegate* unmanaged<int*, int*, int> compare);

    [UnmanagedCallersOnly]
    static int Compare(int* a, int* b) => (int)(Till.Spin(200_000) & 0) + *a - *b;

    [MethodImpl(NoInlining)]
    public static void Native()
    {
        int* items = stackalloc int[] { 5, 3, 8, 1, 9, 2 };
        qsort(items, 6, sizeof(int), &Compare);
    }

    // The framework has this precompiled for any class, and the JIT compiles it for our struct.
    record struct Coin(int Value);
    [MethodImpl(NoInlining)] static bool IsRare<T>(T item) => Till.Spin(200_000) == 0;
    [MethodImpl(NoInlining)] public static void Classes() => Till.Total += (ulong)new List<string> { "a", "b" }.RemoveAll(IsRare);
    [MethodImpl(NoInlining)] public static void Structs() => Till.Total += (ulong)new List<Coin> { new(1), new(2) }.RemoveAll(IsRare);
}

public static class Program
{
    static TimeSpan end;

    [DllImport("libc")]
    static extern long clock();

    static TimeSpan Used() => TimeSpan.FromMicroseconds(clock());

    public static void ExitIfDone()
    {
        if (Used() >= end) Environment.Exit(0);
    }

    static Action Emitted()
    {
        var method = new DynamicMethod("made_up", null, null);
        var code = method.GetILGenerator();
        code.Emit(OpCodes.Ldc_I4, 1_000_000);
        code.Emit(OpCodes.Call, typeof(Till).GetMethod("Spin"));
        code.Emit(OpCodes.Pop);
        code.Emit(OpCodes.Ret);
        return method.CreateDelegate<Action>();
    }

    static Action SplitOf(Assembly copy) => copy.GetType("Shop.Till").GetMethod("Split").CreateDelegate<Action>();

    static Action Choose(string shape) => shape switch
    {
        "split" => Till.Split,
        "calls" => Till.Calls,
        "stores" => Till.Stores,
        "picks" => Till.Picks,
        "forever" => Till.Forever,
        "handler" => Till.Handler,
        "async" => () => Basket<string>.Line.Weigh<int>().Wait(),
        "native" => Sorter.Native,
        "classes" => Sorter.Classes,
        "structs" => Sorter.Structs,
        "emitted" => Emitted(),
        "bytes" => SplitOf(Assembly.Load(File.ReadAllBytes(typeof(Till).Assembly.Location))),
        "collectible" => SplitOf(new AssemblyLoadContext(null, true).LoadFromAssemblyPath(typeof(Till).Assembly.Location)),
        _ => throw new ArgumentException(shape),
    };

    public static void Main(string[] arguments)
    {
        Action work = Choose(arguments[0]);
        TimeSpan length = TimeSpan.FromSeconds(double.Parse(arguments[1]));

        if (arguments[0] != "forever") work();
        if (Environment.GetEnvironmentVariable("HOLD") != null)
        {
            Console.WriteLine("held");
            Console.In.ReadToEnd();
        }
        Console.WriteLine("ready");
        for (end = Used() + length; Used() < end;)
            for (int i = 0; i < 20; i++) work(); // main
    }
}
