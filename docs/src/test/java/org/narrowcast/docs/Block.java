package org.narrowcast.docs;

import java.nio.file.Path;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.commonmark.node.FencedCodeBlock;
import org.commonmark.node.HtmlBlock;

/**
 * A block of code in a page.
 *
 * @param line that of its opening fence
 * @param given the fields and methods that it takes for granted, from a comment just above it such
 *     as {@code <!-- given: Communicator world; Tensor data; -->}
 */
record Block(Path page, int line, String text, String given) {
  private static final Pattern GIVEN = Pattern.compile("(?s)<!-- given:(.*)-->");
  private static final Pattern CLASS = Pattern.compile("(?m)^(?:public |final )*class (\\w+)");

  static Block of(Path page, FencedCodeBlock fenced) {
    String above = fenced.getPrevious() instanceof HtmlBlock html ? html.getLiteral() : "";
    Matcher given = GIVEN.matcher(above);
    return new Block(
        page,
        fenced.getSourceSpans().get(0).getLineIndex() + 1,
        fenced.getLiteral(),
        given.matches() ? given.group(1) : "");
  }

  /** Returns the name of the class, if this is a whole Java file and not a few statements. */
  Optional<String> className() {
    return CLASS.matcher(text).results().findFirst().map(found -> found.group(1));
  }

  @Override
  public String toString() {
    return page + ":" + line;
  }
}
