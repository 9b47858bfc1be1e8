(* Works in a fiber that an effect handler resumes, under scheduler > in_fiber > burn. *)
type _ Effect.t += Pause : unit Effect.t

let[@inline never] burn rounds =
  let sum = ref 0 in
  for i = 1 to rounds do sum := !sum + (i mod 7) done;
  !sum

let[@inline never] in_fiber () =
  let total = ref 0 in
  while Sys.time () < 1.0 do
    total := !total + burn 1_000_000;
    Effect.perform Pause
  done;
  !total

let resume (type a) (raised : a Effect.t) =
  match raised with
  | Pause -> Some (fun (k : (a, int) Effect.Deep.continuation) -> Effect.Deep.continue k ())
  | _ -> None

let[@inline never] scheduler () = 1 + Effect.Deep.try_with in_fiber () { effc = resume }
let () = ignore (Sys.opaque_identity (scheduler ()))
