package org.narrowcast.cli.inspect;

import java.io.StringWriter;
import javax.xml.stream.XMLOutputFactory;
import javax.xml.stream.XMLStreamException;
import javax.xml.stream.XMLStreamWriter;
import org.narrowcast.cli.text.Text;

/** Draws boxes and text into an SVG document. Any text stays text. */
final class Svg {
  private final StringWriter document = new StringWriter();
  private final XMLStreamWriter xml;

  /** A size, a color, an anchor (start, middle or end) and a weight. */
  record Font(int size, String color, String anchor, String weight) {
    Font anchored(String where) {
      return new Font(size, color, where, weight);
    }
  }

  Svg(int width, int height, String title) throws XMLStreamException {
    xml = XMLOutputFactory.newDefaultFactory().createXMLStreamWriter(document);
    xml.writeStartElement("svg");
    xml.writeDefaultNamespace("http://www.w3.org/2000/svg");
    attributes("width", width, "height", height, "viewBox", "0 0 " + width + " " + height);
    attributes("font-family", "Helvetica, Arial, sans-serif", "role", "img");
    xml.writeStartElement("title");
    endWith(title);
    box(0, 0, width, height, "#ffffff");
  }

  /** Draws nothing if the box is empty. */
  void box(double left, double top, double right, double bottom, String color)
      throws XMLStreamException {
    if (right > left && bottom > top) {
      xml.writeEmptyElement("rect");
      attributes("x", left, "y", top, "width", right - left, "height", bottom - top, "fill", color);
      xml.writeCharacters("\n");
    }
  }

  void text(double x, double baseline, Font font, String text) throws XMLStreamException {
    xml.writeStartElement("text");
    attributes("x", x, "y", baseline, "font-size", font.size(), "fill", font.color());
    attributes("text-anchor", font.anchor(), "font-weight", font.weight());
    endWith(text);
  }

  private void endWith(String text) throws XMLStreamException {
    xml.writeCharacters(Text.printable(text));
    xml.writeEndElement();
    xml.writeCharacters("\n");
  }

  private void attributes(Object... namesAndValues) throws XMLStreamException {
    for (int i = 0; i < namesAndValues.length; i += 2) {
      Object value = namesAndValues[i + 1];
      xml.writeAttribute(
          namesAndValues[i].toString(),
          value instanceof Double ? Text.format("%.1f", value) : value.toString());
    }
  }

  String finish() throws XMLStreamException {
    xml.writeEndDocument();
    xml.close();
    return document + "\n";
  }
}
