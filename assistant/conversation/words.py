"""Reads a target, a size, a question or a vote from what people write between their logs."""

import re

import kb
from assistant.conversation.links import without_links, without_quotes
from assistant.service.options import options_in
from assistant.sizes import crossed, may_be_about_the_input, sizes_in

_LONGEST = 8000
_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.!?;,])\s+|\n|\s+(?=but\b)")
_ASKS = re.compile(
    r"(?i)\?|\b(?:(?:what|how) about|(?:can|could|would) you|please|instead|i need|make it|re-?try)\b"
    r"|^\W*(?:(?:now|and|also) )?(?:try|use|check|target)\b"
)
# "It works in ONNX Runtime" names the one toolchain that needs no repair.
_SATISFIED = re.compile(
    r"(?i)\b(?:work(?:s|ed|ing)|fine|fixed|solved|loads now|runs now|no (?:problem|issue)s?)\b"
)
_NEGATED = re.compile(r"(?i)\b(?:not|never|stopped)\b|n['\u2019]t\b")
_GOODBYE = re.compile(r"(?i)\b(?:thanks|thank you|thx|cheers)\b(?! in advance)")
_BARE_VERSION = re.compile(
    r"(?i)(?:^\W*|\b(?:about|try|with|on|for|and|version|using|use|have|it'?s|is) )"
    r"v?(\d{1,4}(?:\.\d{1,3}){1,2})(?![\w%]|\.\d| ?(?:[kmg]b|ms|fps|sec\w*|s)\b)"
)
_OTHER_SOFTWARE = re.compile(r"(?i)python|torch|ubuntu|cuda|unity|opset|numpy|tensorflow|yolo|windows|macos")
_TARGET_OPTION = re.compile(r"--target[ =]([a-z]+)(?:@([\w.]+))?", re.IGNORECASE)
_DIMS = r"\d{1,6}(?:[x\u00d7]\d{1,6})"
_SHAPE_OPTION = re.compile(rf"--shape[ =]((?:[\w./:-]{{1,100}}=)?{_DIMS}{{0,7}})")
_NAMED_SHAPE = re.compile(
    rf"(?<![\w./:-])((?!(?:size|shape|imgsz|resolution)=)\w[\w./:-]{{0,99}}={_DIMS}{{1,7}})\b"
)
_ERROR = re.compile(r"(?:Error|Exception|error)\]?: ?\S|\[ ?(?:ERROR|FATAL)|Traceback \(|Segmentation fault")
_VOTE = re.compile(r"(?is)\W*(?P<no>not |un)?helpful\b\W*(?P<comment>.*)")


def _prose(text: str) -> str:
    return without_links(without_quotes(_CODE.sub(" ", text[:_LONGEST]))).strip()


def _wishes(text: str) -> list[str]:
    """The sentences that do not merely report success."""
    sentences = _SENTENCE_END.split(re.sub(r"(?<=\d), (?=\d)", ",", _prose(text)))
    return [s for s in sentences if "?" in s or _NEGATED.search(s) or not _SATISFIED.search(s)]


def asks(text: str) -> bool:
    return bool(_ASKS.search(_prose(text)))


def asks_how(text: str) -> bool:
    """A question such as "How do I get more fps on my OAK?" names a toolchain but asks for no repair."""
    return bool(re.search(r"(?i)\b(?:how|why|which|what|where)\b(?! about| if)[^.!]*\?", _prose(text)))


def complains(text: str) -> bool:
    trouble = (
        r"(?i)\b(?:nonsense|garbage|wrong|slow|fails?|crash\w*|too m(?:uch|any)|nothing|cannot|not)\b|n't\b"
    )
    return bool(re.search(trouble, " ".join(_wishes(text))))


def asks_again(text: str) -> bool:
    return bool(re.search(r"(?i)\b(?:again|re-?try|re-?run)\b", _prose(text)))


def takes_leave(text: str) -> bool:
    prose = _prose(text)
    return bool(_GOODBYE.search(prose) and _SATISFIED.search(prose)) and not asks(text)


def looks_like_a_log(text: str) -> bool:
    return bool(_ERROR.search(text))


def has_substance(text: str) -> bool:
    """More than a greeting or a call for help."""
    return len(without_links(text).split()) >= 4 and not _GOODBYE.search(text[:_LONGEST])


def target_in(text: str) -> tuple[str | None, str | None]:
    """A toolchain and a version, either of which may be missing: "what about 4.8?"."""
    if option := _TARGET_OPTION.search(text[:_LONGEST]):
        return option[1].lower(), option[2]
    wishes = _wishes(text)
    # In "I am on OpenCV 4.6; what about OpenCV 4.8?" the question decides.
    for words in (" ".join(filter(_ASKS.search, wishes)), " ".join(wishes)):
        name, version = next(iter(kb.named_toolchains(words)), (None, None))
        if not version and not _OTHER_SOFTWARE.search(words) and (bare := _BARE_VERSION.search(words)):
            version = bare[1]
        if name or version:
            return name, version
    return None, None


def shapes_in(text: str) -> list[str]:
    text = text[:_LONGEST].replace("`", " ")
    if given := _SHAPE_OPTION.findall(text) or _NAMED_SHAPE.findall(_prose(text)):
        return list(dict.fromkeys(given))
    if re.fullmatch(r"\W*(?:it'?s |it is )?(\d{2,4})\W*", text, re.IGNORECASE):
        side = int(re.sub(r"\D", "", text))
        return [f"{side}x{side}"] if side % 16 == 0 and side else []
    # A sentence at a time, since `sizes_in` trusts a bare size only in a short text.
    about_inputs = list(filter(may_be_about_the_input, _wishes(text)))
    sizes = sizes_in(" ".join(about_inputs)) or [size for s in about_inputs[-3:] for size in sizes_in(s)]
    return [crossed(size) for size in sizes[:1]]


def options_asked_in(text: str) -> dict[str, str]:
    """Flags, in a sentence or as all there is in a code block, and "with 4 shaves"."""
    options = options_in(_prose(text) or without_quotes(text[:_LONGEST]))[0]
    shaves = re.findall(r"(?i)\b(\d{1,2}) shaves\b", " ".join(_wishes(text)))
    return {"shaves": shaves[-1], **options} if shaves else options


def vote_in(text: str) -> tuple[bool, str] | None:
    """Whether an answer is called helpful, and the comment that follows."""
    vote = _VOTE.fullmatch(_prose(text))
    return (not vote["no"], vote["comment"]) if vote else None
