%% Call trees whose profiles are known. `-run shapes main SHAPE ROUNDS` runs one of them.
%% Each caller uses its callee's result, as a tail call would leave no frame.
-module(shapes).
-export([main/1, shares/0, natives/0, mixed/0, recursion/0, too_deep/0,
         leftovers/0, reloads/0, write_boot/0, bare/0]).

main([Shape, Rounds]) ->
    hold(os:getenv("HOLD")),
    io:put_chars("ready\n"),
    Work = list_to_atom(Shape),
    {_, Watch} = spawn_monitor(fun() -> exit(repeat(Work, list_to_integer(Rounds))) end),
    receive {'DOWN', Watch, _, _, done} -> halt(0); _ -> halt(1) end.

%% bare.boot runs bare/0 without starting OTP, which takes an emulated CPU half a minute.
write_boot() ->
    Modules = [error_handler, lists, file, raw_file_io, ?MODULE],
    Steps = [{path, []}, {primLoad, Modules}, {apply, {?MODULE, bare, []}}],
    ok = file:write_file("bare.boot", term_to_binary({script, {"bare", "1"}, Steps})),
    halt().

bare() -> done = repeat(mixed, 8), halt().

hold(false) -> ok;
hold(_) -> io:put_chars("held\n"), io:get_line("").

repeat(_, 0) -> done; % repeat
repeat(Shape, Rounds) ->
    ?MODULE:Shape(), % repeat's call
    repeat(Shape, Rounds - 1).

spin(0, Sum) -> Sum; % spin
spin(Count, Sum) -> spin(Count - 1, (Sum * 31 + Count) band 16#ffffff). % spin's body

shares() -> % shares
    Half = half(), % the first call
    Half + 'größe'() + '五分之一'().

half() -> % half
    1 + spin(500000, 0). % half's call
'größe'() -> 1 + spin(300000, 0).
'五分之一'() -> 1 + spin(200000, 0).

%% Each of the ways into C: a BIF, a helper, the collector, a NIF, and a NIF on a dirty scheduler.
natives() ->
    List = lists:seq(1, 20000),
    Bytes = << <<(erlang:phash2(Each)):32>> || Each <- List >>,
    [hash(List), compare(List, lists:seq(1, 20000), 20), collect(List, 10), pack(Bytes), read(20)].

hash(List) -> [erlang:phash2(List, 1000 + Each) || Each <- lists:seq(1, 10)].

compare(_, _, 0) -> true;
compare(One, Other, Count) when One =:= Other -> compare(One, Other, Count - 1).

collect(List, 0) -> List;
collect(List, Count) -> erlang:garbage_collect(), collect(List, Count - 1).

pack(Bytes) ->
    Buffer = prim_buffer:new(),
    prim_buffer:write(Buffer, [Bytes]),
    [prim_buffer:find_byte_index(Buffer, 255) || _ <- lists:seq(1, 2000)] ++ [zlib:zip(Bytes)].

read(Count) ->
    {ok, File} = file:open("/dev/zero", [read, raw, binary]),
    [{ok, _} = file:read(File, 1 bsl 20) || _ <- lists:seq(1, Count)],
    ok = file:close(File).

mixed() -> [natives(), shares(), shares(), shares(), leftovers()].

recursion() -> 1 + descend(3000).
too_deep() -> 1 + descend(100000).

descend(0) -> 1 + spin(2000000, 0);
descend(Depth) -> 1 + descend(Depth - 1).

%% late/3 makes its frame where early/1's calls have left return addresses, and fills it late.
leftovers() -> 1 + alternate(20000, 0).

alternate(0, Sum) -> Sum;
alternate(Count, Sum) -> alternate(Count - 1, late(early(Count), Count, Sum)).

early(Number) -> 1 + earlier(Number).
earlier(Number) -> 1 + earliest(Number).
earliest(Number) -> 1 + spin(Number band 1, 0).

late(One, Other, Sum) ->
    A = (One * 7919 + Other) rem 1009,
    B = (A * 7919 + Sum) rem 1013,
    C = (B * 7919 + One) rem 1019,
    (spin(C band 1, 0) + A + B + C + One + Other) band 16#ffff.

%% Two modules that differ only in their names take each other's place.
reloads() ->
    1 + with_ebb() + with_flo().

with_ebb() -> 1 + visit(ebb).
with_flo() -> 1 + visit(flo).

visit(Module) ->
    {module, Module} = code:load_binary(Module, "", twin(Module)),
    Sum = Module:Module(3000000),
    true = code:delete(Module),
    code:purge(Module),
    Sum.

twin(Module) ->
    case get(Module) of
        undefined ->
            Text = ["-module(M).", "-export([M/1]).", "M(0) -> 0; M(N) -> M(N - 1)."],
            Forms = [parse(string:replace(Each, "M", atom_to_list(Module), all)) || Each <- Text],
            {ok, Module, Code} = compile:forms(Forms),
            put(Module, Code),
            Code;
        Code ->
            Code
    end.

parse(Text) ->
    {ok, Tokens, _} = erl_scan:string(lists:flatten(Text)),
    {ok, Form} = erl_parse:parse_form(Tokens),
    Form.
