"""A new XMP packet with the credits and dates of an old one, and nothing else of it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from xml.etree.ElementTree import Element, ParseError, SubElement, fromstring, register_namespace, tostring

_NAMESPACES = {
    "x": "adobe:ns:meta/",
    "xml": "http://www.w3.org/XML/1998/namespace",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "cc": "http://creativecommons.org/ns#",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpRights": "http://ns.adobe.com/xap/1.0/rights/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "tiff": "http://ns.adobe.com/tiff/1.0/",
    "exif": "http://ns.adobe.com/exif/1.0/",
    "plus": "http://ns.useplus.org/ldf/xmp/1.0/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "cropcap": "urn:cropcap:1/",
}
for _prefix, _address in _NAMESPACES.items():
    register_namespace(_prefix, _address)


def _name(short: str) -> str:
    prefix, local = short.split(":")
    return f"{{{_NAMESPACES[prefix]}}}{local}"


def _names(**by_prefix: str) -> set[str]:
    return {_name(f"{prefix}:{local}") for prefix, names in by_prefix.items() for local in names.split()}


_PROPERTIES = _names(
    dc="creator rights contributor publisher",
    cc="license attributionName attributionURL morePermissions",
    xmp="CreateDate",
    xmpRights="Marked Owner UsageTerms WebStatement Certificate",
    photoshop="Credit Source AuthorsPosition DateCreated",
    tiff="Artist Copyright",
    exif="DateTimeOriginal",
    plus="CopyrightOwner ImageCreator Licensor CopyrightStatus DataMining",
    Iptc4xmpCore="CreatorContactInfo",
)
# What may stand inside a property. A creator's or a licensor's address may not.
_PARTS = _names(
    xml="lang",
    rdf="Alt Bag Seq li Description value resource parseType",
    plus="CopyrightOwnerName ImageCreatorName LicensorName LicensorURL LicensorEmail",
    Iptc4xmpCore="CiEmailWork CiUrlWork",
)
_LISTS = {"dc:creator": "rdf:Seq", "dc:rights": "rdf:Alt", "xmpRights:UsageTerms": "rdf:Alt"}


def kept_xmp(packet: bytes, credits: Sequence[tuple[str, str]], mark: str, room: int) -> bytes:
    """`credits` are properties with their texts, for where the packet has none of that name."""
    root = Element(_name("x:xmpmeta"))
    kept = SubElement(
        SubElement(root, _name("rdf:RDF")),
        _name("rdf:Description"),
        {_name("rdf:about"): "", _name("cropcap:Mark"): mark},
    )
    for item in (*_properties(packet), *_made(credits)):
        if kept.find(item.tag) is None and (size := len(tostring(item))) < room:
            kept.append(item)
            room -= size
    text = tostring(root, "unicode")
    return f'<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>{text}<?xpacket end="w"?>'.encode()


def _properties(packet: bytes) -> Iterator[Element]:
    with suppress(ParseError, ValueError, LookupError, RecursionError):
        # A stray byte or control character would cost the whole packet.
        for graph in fromstring(_legal(packet.decode(errors="replace")).strip()).iter(_name("rdf:RDF")):
            for description in graph:
                for name in sorted(description.attrib.keys() & _PROPERTIES):
                    item = Element(name)
                    item.text = description.get(name)
                    yield item
                yield from (_pruned(item) for item in description if item.tag in _PROPERTIES)


def _pruned(item: Element) -> Element:
    kept = Element(item.tag, {name: value for name, value in item.items() if name in _PARTS})
    kept.text = None if len(item) else item.text
    kept.extend([_pruned(part) for part in item if part.tag in _PARTS])
    return kept


def _made(credits: Sequence[tuple[str, str]]) -> Iterator[Element]:
    for name in dict(credits):
        item, texts = Element(_name(name)), [_legal(text) for other, text in credits if other == name]
        if name not in _LISTS:
            item.text = "; ".join(texts)
        elif _LISTS[name] == "rdf:Alt":
            language = {_name("xml:lang"): "x-default"}
            SubElement(SubElement(item, _name("rdf:Alt")), _name("rdf:li"), language).text = "; ".join(texts)
        else:
            sequence = SubElement(item, _name("rdf:Seq"))
            for text in texts:
                SubElement(sequence, _name("rdf:li")).text = text
        yield item


def _legal(text: str) -> str:
    return re.sub("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", "", text)
