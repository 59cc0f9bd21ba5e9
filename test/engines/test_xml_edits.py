"""XML that is edited in place stays well formed."""

from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from simreal_ros.engines.xml_edits import XmlDocument


@given(
    st.sampled_from(
        [
            "",
            "<b/>",
            "<b></b>",
            "<b><c/></b>",
            "<b x='>'><c ><d>1</d></c></b>",
            "<b><c><e/></c></b>",
        ]
    ),
    st.sampled_from(["", " k='old'", " j=\" k='1' \"", ' kk="/>"']),
    st.text("a<&\"'é> "),
)
def test_any_edit_gives_well_formed_xml_with_the_value(inside, attributes, value):
    document = XmlDocument(f"<a{attributes} >{inside}<!-- é --></a>".encode(), "test")
    document.set_values(document.root, ["b", "c"], {"d": "7", "e": "8"})
    document.set_attribute(document.root, "k", value)
    root = ElementTree.fromstring(document.edited())
    assert [element.text for element in root.findall("b/c/*")] in (["7", "8"], ["8", "7"])
    assert root.attrib == ElementTree.fromstring(f"<a{attributes}/>").attrib | {"k": value}
