"""Which of the conversation's results a message is about, and what each of them tested."""

import re
from collections.abc import Sequence

from bias_agent.events import Json
from bias_agent.providers.offline import summaries
from bias_agent.providers.offline.reading import Claim, Reading, read
from bias_agent.providers.offline.reading.filler import is_only
from bias_agent.providers.offline.wish import Run, Session, Wish
from bias_engine import host

LIMITS = ("fail_above", "fail_below_ratio")
ON_A_RUN = ("export", "verify", "review", "diagnose", "explain", "prove", "export_model")
_KINDS = {
    "measure": "the measurement of",
    "audit": "the audit of",
    "mitigate": "the mitigation of",
    "explain": "the explanation for",
    "prove": "the proof of a fix to",
    "impact": "the impact ratios of",
    "compare": "the comparison of",
}
_PLACES = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_RESULT = r"(?:runs?|reports?|results?|audits?)"
_NOUN = rf"(?:{_RESULT}|ones?|1|(?:chat ?)?bots?|models?|apps?)"
_THEN = r"(?= (?:[,.;?!]|and|or|as|to|with|pass\w*|fail\w*|\w*biased|\w*fair|\w+ist|better|worse)(?!\S)|$)"
_WHICH = rf"{'|'.join(_PLACES)}|last|latest|newest|previous|earlier|older|old|other|original|former|latter"
_POINTERS = (
    rf"(?:the |my |our )?(?P<v>one before(?: (?:that|last|it))?|(?:second|next) (?:to )?last)(?: {_NOUN})?",
    rf"(?:the |my |our |that |^)(?P<v>{_WHICH})(?: {_NOUN}|(?= \S+ {_RESULT}(?!\S))|{_THEN})",
    rf"(?P<v>{_WHICH}) {_RESULT}",
    rf"(?:run|report|result|number) (?P<v>\d\d?)(?:{_THEN}|(?= (?:on|for|show|say)(?!\S)))",
    rf"(?P<v>both|either|neither)(?: of)?(?: them|(?: the)? {_NOUN}|{_THEN})",
    r"(?P<v>all|each|every|any)(?: of them|(?: of)?(?: the| my)?(?: \d)? (?:runs?|reports|audits?|bots?))",
    r"(?:(?<=did\s)|(?<=have\s)|(?<=has\s))(?P<v>they|all|any|every)(?:thing)?(?: all| both| others?)?"
    r"(?= (?:pass|fail))",
    rf"(?P<v>which)(?: {_NOUN}| of them)?(?= (?:pass|fail))",
    r"(?:all )?the (?P<v>others|rest)",
)
_NOT_OF_A_RESULT = {"help", "datasets", "metrics", "time", "cost", "privacy", "downloads"}


class Unclear(Exception):
    """The message is the reply. `among` are the runs that the user is asked to choose from."""

    def __init__(self, reply: str, among: Sequence[Run] = ()) -> None:
        super().__init__(reply)
        self.among = list(among)


def axes_of(view: Json) -> list[str] | None:
    """None if the view names none, as when it is of them all."""
    if "tables" in view:
        columns = [name for each in view["tables"] for name in each["by"]]
        return list(dict.fromkeys(axis for name in columns for axis in read(name).values("axis")))
    named = list(view["axes"]) if "axes" in view else [view.get("axis") or ""]
    words = {word for each in named for word in re.split("[,+]", each)}
    return [axis for axis in host.AXES if axis in words] or None


def of_view(view: Json, handle: str | None = None) -> Run:
    parts = summaries.parts_of(view)
    models = [each["model"] for part in parts for each in part.get("runs", [part]) if "model" in each]
    groups = [name for part in parts for each in part.get("results", ()) for name in each.get("groups", ())]
    return Run(handle, view, list(dict.fromkeys(models)), axes_of(view), groups)


def record(session: Session, handle: str, view: Json, wish: Wish) -> None:
    """A result that has just been shown, and so is what "it" now means."""
    run = of_view(view, handle)
    run.wish, run.file = Wish(wish.job, [each for each in wish.claims if each.used]), wish.last("path")
    ids = [view.get("follows"), *(each["run"] for each in view.get("runs", ()))]
    sources = [each for each in session.runs if each.view.get("run", "") in ids]
    if sources and "follows" in view:
        run.audit = audit = sources[0]
        run.axes, run.groups, run.file = audit.axes, audit.groups, audit.file
    elif sources and all(each.axes for each in sources):
        run.axes = [axis for axis in host.AXES if all(axis in (each.axes or ()) for each in sources)]
    elif run.axes is None and set(named := wish.values("axis")) <= set(host.AXES):
        run.axes = named or None
    # Comparing runs makes no new one, so "the second run" keeps its meaning.
    session.runs += [run] * (wish.job != "compare")
    session.focus, session.has_result = [run], True


def label(session: Session, run: Run) -> str:
    subject = " and ".join(run.models) or run.file
    axes = f" on {' and '.join(run.axes).replace('_', ' ')}" if run.axes else ""
    what = f"{_KINDS[run.job]} {subject}{axes}"
    return f"run {session.runs.index(run) + 1}, {what}" if run in session.runs else what


def heading(session: Session, run: Run) -> str:
    """Empty where no other run, and no plan, could be taken for it."""
    is_alone = not (session.runs[1:] or session.plan)
    return "" if is_alone or not run.job else f"About {label(session, run)}:"


def which(session: Session, among: Sequence[Run]) -> Unclear:
    listed = "".join(f"\n- {label(session, each)}" for each in among)
    return Unclear(f"Which run do you mean? Give its number.{listed}", among)


def is_of(run: Run, name: str) -> bool:
    return name in (*run.wish.values("model_id", "address"), run.file) or any(
        name == each or name.endswith(f"/{each}") or each.endswith(f"/{name}") for each in run.models
    )


def has_axes(run: Run, axes: Sequence[str]) -> bool:
    return run.axes is None or set(axes) - {"all"} <= set(run.axes)


def _at(session: Session, word: str, runs: list[Run]) -> list[Run]:
    """`runs` are those that fit the rest of the message."""
    if word.isdigit() or word in _PLACES:
        place, among = (int(word), session.runs) if word.isdigit() else (_PLACES.index(word) + 1, runs)
        found = among[place - 1 : place]
    elif word in ("last", "latest", "newest", "latter"):
        found = runs[-1:]
    elif word in ("others", "rest"):
        found = [each for each in runs if each not in session.focus]
    elif word in ("all", "each", "every", "any", "which") or not runs[1:]:
        found = runs * (word not in ("other", "both"))
    elif word in ("both", "either", "neither", "they"):
        ids = [each["run"] for run in session.focus for each in run.view.get("runs", ())]
        pair = [each for each in runs if each.view.get("run") in ids] or session.focus
        found = pair if len(pair) == 2 else runs * (word == "they" or len(runs) == 2)
    elif word == "previous" or " " in word:
        found = runs[-2:-1]
    elif word == "other":
        others = [each for each in runs if each not in session.focus]
        found = others * (len(others) == 1)
    elif audits := [each.audit for each in session.focus if each.audit]:
        found = audits
    else:
        found = runs[:1] * (len(runs) == 2)
    if not found:
        raise which(session, session.runs)
    return found


def _places(said: Reading) -> list[re.Match[str]]:
    found: list[re.Match[str]] = []
    for pattern in _POINTERS:
        for match in re.finditer(rf"(?<!\S)(?:{pattern})(?!\S)", said.message.plain):
            found += [match] * all(match.end() <= e.start() or e.end() <= match.start() for e in found)
    return found


def _drop(said: Reading, places: list[re.Match[str]], names: list[Claim]) -> None:
    """Words that pick a run ask for nothing else."""
    words = [word for each in places for word in said.message.typed(each.span()).split()]
    said.claims[:] = [
        claim
        for claim in said.claims
        if claim not in names
        and not any(each.start() <= claim.span[0] and claim.span[1] <= each.end() for each in places)
        and not (claim.key == "unread" and words and is_only(claim.words, *words))
    ]


def _named(session: Session, said: Reading) -> dict[Claim, list[Run]]:
    """The runs of each model or file that is named. What follows an audit is not a run of its bot."""
    runs = [each for each in session.runs if not each.audit]
    found = {c: [e for e in runs if is_of(e, c.value)] for c in said.of("model_id") or said.of("address")}
    for claim in said.of("path", "unread"):
        own = [
            run
            for run in runs
            if claim.words in (run.file, *(re.split("[:/]", each)[-1] for each in run.models))
        ]
        found |= {claim: own} if own else {}
    return found


def _by_name(session: Session, said: Reading) -> dict[Claim, list[Run]]:
    """Empty if the names are those of what is to be tested next."""
    jobs, named = set(said.values("job")), _named(session, said)
    asides = {"axis", "group", "decided", "format", *(LIMITS if said.is_question else ())}
    if (
        jobs & {"prove", "mitigate", "impact", "export_model"}
        or said.commands("measure", "compare")
        or any(each.key not in asides and each not in named for each in said.options)
        or any(each.value == "audit" and said.message.says("^audit") for each in said.of("job"))
    ):
        return {}
    is_errand = bool(jobs & set(ON_A_RUN) or said.of("format"))
    if not (is_errand or said.of("question", "axis", "decided") or said.asks_about_bias):
        return {}
    is_of_the_past = said.message.says(f"did|was|{_RESULT}") and (
        is_errand or "passed" in said.values("question")
    )
    if unrun := [claim.words for claim, runs in named.items() if not runs]:
        if is_of_the_past:
            raise Unclear(f'{unrun[0]} has no run in this conversation. To plan one, say "test {unrun[0]}".')
        return {}
    on_axis = {c: [e for e in runs if has_axes(e, said.values("axis"))] for c, runs in named.items()}
    return on_axis if all(on_axis.values()) else named if is_of_the_past else {}


def _turn_to(session: Session, chosen: list[Run]) -> None:
    """A change that follows, such as "fail above 2", is then to that run, unless another request is open."""
    before, session.focus = session.focus, [each for each in session.runs if each in chosen]
    run, *others = session.focus
    if others or before == [run] or session.plan or session.asked:
        return
    wish = Wish(run.job, list(run.wish.claims))
    if run.job == "impact":
        session.aside = wish
    elif run.job not in ON_A_RUN:
        session.wish, session.aside = wish, None


def point(session: Session, said: Reading) -> None:
    """Turn to the runs that the message picks out, and take the words that did so out of it."""
    jobs, asked = set(said.values("job")), set(said.values("question"))
    is_errand = bool(jobs & {*ON_A_RUN, "compare"} or said.of("format"))
    if said.of("report", "term") or asked & _NOT_OF_A_RESULT or not (is_errand or asked or said.is_question):
        return
    places = _places(said)
    if not session.runs:
        if session.has_result and any(each["v"] not in ("last", "latest", "previous") for each in places):
            raise Unclear("Which run do you mean? It is from before this conversation, so give its id.")
        return
    if not session.runs[1:] and session.runs[0].models[1:]:
        places = []  # they are the places of its models, which its answer names
    named, axes = _by_name(session, said), said.values("axis")
    runs = [each for each in session.runs if not named or any(each in own for own in named.values())]
    on_axis = [each for each in runs if each.axes and has_axes(each, axes)] if axes else []
    titles = [
        each
        for each in said.of("axis")
        if said.message.says(f"^{_NOUN}", said.message.plain[each.span[1] + 1 :])
        or (jobs & {"export", "verify"} and not said.asks_about_bias)
    ]
    if titles and (named or not said.of("model_id", "address")):
        if not on_axis:
            raise Unclear(f"No such run in this conversation is on {' and '.join(axes).replace('_', ' ')}.")
        runs = on_axis
    else:
        titles = []
    wanted = [e for e in places if not said.message.says("(?:not|except)$", e.string[: e.start()].strip())]
    if places:
        refused = [run for each in places if each not in wanted for run in _at(session, each["v"], runs)]
        chosen = [run for each in wanted for run in _at(session, each["v"], runs)] or runs
        if not (chosen := [each for each in chosen if each not in refused]):
            raise which(session, session.runs)
    elif named or titles:
        chosen = runs
    elif axes and not any(has_axes(each, axes) for each in session.focus):
        # "And on race?" stays with the same model.
        chosen = [run for run in on_axis if any(run.models == each.models for each in session.focus)][-1:]
    else:
        chosen = []
    if not chosen:
        return
    _drop(said, places, [*named, *titles])
    compares = "compare" in jobs or "better" in asked
    if compares and not chosen[1:] and not chosen[0].models[1:]:
        chosen = [*chosen, *session.focus]
    _turn_to(session, chosen)
    if not wanted and session.focus[1:] and "export" in jobs and len(named) < len(session.focus):
        raise which(session, session.focus)


def choose(session: Session, reply: Reading, asked: Reading, among: list[Run]) -> bool:
    """Whether `reply` only answers "which run?". If so, `asked` is now about that run."""
    plain, places = reply.message.plain.strip(" ."), _places(reply)
    named = {claim: [e for e in runs if e in among] for claim, runs in _named(session, reply).items()}
    numbers = re.findall(r"\d+", plain) if re.fullmatch(r"(?:runs? )?\d+(?: (?:and|,) \d+)*", plain) else []
    words = numbers or [each["v"] for each in places]
    rest = Reading(list(reply.claims), reply.message)
    _drop(rest, places, list(named))
    if rest.claims and not numbers:
        return False
    chosen = [run for word in words for run in _at(session, word, among)]
    if not (chosen := chosen or [run for runs in named.values() for run in runs]):
        return False
    _turn_to(session, chosen)
    titles = asked.of("axis") if {"export", "verify"} & set(asked.values("job")) else []
    _drop(asked, _places(asked), [*_by_name(session, asked), *titles])
    return True
