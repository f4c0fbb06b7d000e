package org.narrowcast.docs;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.commonmark.ext.heading.anchor.IdGenerator;
import org.commonmark.node.FencedCodeBlock;
import org.commonmark.node.Heading;
import org.commonmark.node.Image;
import org.commonmark.node.Link;
import org.commonmark.node.Node;
import org.commonmark.parser.IncludeSourceSpans;
import org.commonmark.parser.Parser;
import org.commonmark.renderer.text.TextContentRenderer;

/** One Markdown file of the manual. Paths start at the checkout. */
record Page(Path path, Node document) {
  static List<Page> all() throws IOException {
    try (Stream<Path> docs = Files.list(Path.of("docs"))) {
      return Stream.concat(
              Stream.of("README.md", "benchmarks/results/README.md").map(Path::of), docs.sorted())
          .filter(path -> path.toString().endsWith(".md"))
          .map(Page::read)
          .toList();
    }
  }

  static Page read(Path path) {
    Parser parser = Parser.builder().includeSourceSpans(IncludeSourceSpans.BLOCKS).build();
    try {
      return new Page(path, parser.parse(Files.readString(path)));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  Stream<Block> blocks(String language) {
    return nodes(FencedCodeBlock.class)
        .filter(fenced -> fenced.getInfo().equals(language))
        .map(fenced -> Block.of(path, fenced));
  }

  Stream<String> links() {
    return Stream.concat(
        nodes(Link.class).map(Link::getDestination), nodes(Image.class).map(Image::getDestination));
  }

  List<String> anchors() {
    IdGenerator ids = IdGenerator.builder().build();
    TextContentRenderer plain = TextContentRenderer.builder().build();
    return nodes(Heading.class).map(heading -> ids.generateId(plain.render(heading))).toList();
  }

  private <T extends Node> Stream<T> nodes(Class<T> kind) {
    return walk(document).filter(kind::isInstance).map(kind::cast);
  }

  private static Stream<Node> walk(Node node) {
    Stream<Node> children = Stream.iterate(node.getFirstChild(), Objects::nonNull, Node::getNext);
    return Stream.concat(Stream.of(node), children.flatMap(Page::walk));
  }

  @Override
  public String toString() {
    return path.toString();
  }
}
