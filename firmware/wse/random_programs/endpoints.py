"""The code with which a PE sends a burst, or takes whatever is forecast to arrive."""

from waferlab.firmware.wse import registers as reg
from waferlab.firmware.wse.random_programs import fifos
from waferlab.firmware.wse.random_programs.bursts import Burst, payload, transformed
from waferlab.firmware.wse.random_programs.circuits import Wavelet
from waferlab.firmware.wse.random_programs.mechanisms import Mechanism
from waferlab.firmware.wse.random_programs.scalar import delay
from waferlab.firmware.wse.random_programs.script import Script
from waferlab.firmware.wse.random_programs.tensor import Options, Port, Request, tensor
from waferlab.firmware.wse.random_programs.wavelet_tasks import by_tasks

MOST_SPARSE = 24  # elements that a sparse output looks at


def output_port(script: Script, color: int) -> Port:
    """A color keeps to one queue, and so its wavelets keep their order."""
    return Port(script.output_queues[color], color)


def input_port(script: Script, color: int, *, besides: int | None = None) -> Port:
    """Wait until nothing else reads the color, and bind it to a queue if it needs one."""
    arch, dice, bound = script.arch, script.dice, script.input_colors
    script.claim("color", [color])
    queues = script.available("input", (q for q in range(len(arch.input_queues)) if q != besides))
    own = [queue for queue in queues if bound.get(queue) == color]
    unused = [queue for queue in queues if queue not in bound]
    queue = script.claim("input", (own or unused or queues) if dice.chance(0.93) else queues)
    optional = arch.generation == 2 and arch.unbound_depth
    if bound.get(queue) != color and not (optional and dice.chance(0.4)):
        script.note(Mechanism.REBINDING, queue in bound)
        script.set(reg.INPUT_QUEUE, queue, reg.QUEUE_BINDING.pack(color=color, bound=1))
        bound[queue] = color
    return Port(queue, color)


def in_background(script: Script) -> bool:
    """Choose where an instruction runs that is the last of the PE's part in a transfer."""
    if any(isinstance(holder, str) for holder in script.pinned):
        return True
    threads = script.available("thread", range(script.arch.microthreads))
    return bool(threads) and script.dice.chance(0.75)


def pack(script: Script, wavelets: int, *ports: Port) -> int:
    """Perhaps pack the ports, and give the elements that then make that many wavelets."""
    if not (script.arch.wavelet_modes and script.dice.chance(0.2)):
        return wavelets
    for port in ports:
        port.size, port.options["wavelets"] = 2, "packed"
    return max(0, 2 * wavelets - script.dice.getrandbits(1))


def send(script: Script, color: int, burst: Burst, notes: tuple[Mechanism, ...]) -> None:
    dice, port, wavelets = script.dice, output_port(script, color), burst.wavelets
    request = Request(len(wavelets), port, background=in_background(script), notes=notes)
    if wavelets[-1].advances:
        port.options["advance"] = 1
    match burst.kind:
        case "data":
            request.elements = pack(script, len(wavelets), port)
        case "indexed":
            port.options["indexed"], request.index = 1, wavelets[0].tag
        case "sparse":
            port.size, port.options["wavelets"] = 2, "sparse"
            request.elements = dice.randint(0, MOST_SPARSE)
            request.index = dice.pick(0, 3, 0xFFFA)
        case "words":
            request.table = script.table(payload(dice, each) for each in wavelets)
        case "control":
            port.options["control"] = 1
            request.table = script.table(payload(dice, each) for each in wavelets)
        case "transform":
            port.options["wavelets"] = "transform"
            mask = script.transform_mask
            request.table = script.table(transformed(dice, each, mask) for each in wavelets)
            if mask and any(each.commands for each in wavelets):
                request.notes += (Mechanism.TRANSFORM_MASK,)
    if script.arch.fifos and not request.table and not script.pinned and dice.chance(0.12):
        fifos.through_fifo(script, request)
    else:
        tensor(script, request)


def receive(script: Script, color: int, kept: list[Wavelet], task: int, *, sends: bool) -> None:
    """If the PE `sends` these wavelets itself, this code must let it go on to do so."""
    dice, port = script.dice, input_port(script, color)
    if not sends and dice.chance(0.25):
        delay(script, dice.randint(4, 16))
        script.note(Mechanism.SLOW_RECEIVER)
    controls = [at for at, each in enumerate(kept) if each.commands]
    unknown = any(each.any_number for each in kept)
    tasks_can_end = bool(kept) and (not kept[-1].commands or kept[-1].task != reg.NO_TASK)
    rest = kept[controls[0] + 1 :] if controls else []
    can_discard = script.arch.wavelet_modes and controls and not kept[controls[-1] + 1 :]
    if tasks_can_end and dice.chance(0.25):
        by_tasks(script, port, kept, task)
    elif can_discard and dice.chance(0.25):
        port.size = 4
        _read(script, Request(len(controls), inputs=(port,), discards=True), background=sends)
    elif controls and (not rest or (tasks_can_end and not sends)) and (unknown or dice.chance(0.7)):
        before = MOST_SPARSE if unknown else controls[0]
        keeps = tasks_can_end and not sends and dice.chance(0.4)
        _until_control(script, port, before, kept[controls[0] :] if keeps else rest, task, keeps)
    elif sends:
        _read(script, _reading(script, port, len(kept)), background=True)
    else:
        first = dice.pick(len(kept), len(kept), dice.randint(0, len(kept)))
        for count in (first, len(kept) - first)[: 1 + (first < len(kept))]:
            _read(script, _reading(script, Port(port.number, color), count), background=False)
    if sends:
        script.pinned.add(script.holders["color", color])


def _reading(script: Script, port: Port, wavelets: int) -> Request:
    request = Request(pack(script, wavelets, port), inputs=(port,))
    if script.arch.wavelet_modes and not port.options and script.dice.chance(0.15):
        port.size, port.options["wavelets"] = 4, "transform"
    return request


def _read(script: Script, request: Request, *, background: bool) -> None:
    """Unless it must be in the `background`, it may run anywhere."""
    request.background = background or in_background(script)
    if script.arch.fifos and not background and script.dice.chance(0.15):
        fifos.through_fifo(script, request)
    else:
        tensor(script, request)


def _until_control(
    script: Script, port: Port, before: int, rest: list[Wavelet], task: int, keeps: bool
) -> None:
    """If the thread `keeps` the control wavelet, that is the first of the `rest`."""
    # A thread that just terminates wakes nothing, so tasks must follow it.
    action = "terminate" if rest else script.dice.pick("activate", "unblock")
    ending: Options = {"on_control": action}
    ending["control_task"] = script.gate if action == "unblock" else script.waker
    ending["keep_control"] = int(keeps)
    notes = (Mechanism[f"ON_CONTROL_{action.upper()}"], *[Mechanism.KEEP_CONTROL] * keeps)
    elements = pack(script, before + script.dice.pick(1, 1, 4), port)
    request = Request(elements, inputs=(port,), background=True, ending=ending, notes=notes)
    if script.arch.wavelet_modes and not port.options and script.dice.chance(0.1):
        port.size, request.discards = 4, True
    if script.arch.fifos and not rest and script.dice.chance(0.15):
        request.output = fifos.roomy_fifo(script, elements)
    thread = tensor(script, request)
    if rest:
        by_tasks(script, port, rest, task)
        assert thread is not None
        script.wait_for(script.holders["color", port.color])
        script.wait_for(thread)
