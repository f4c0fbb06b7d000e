package org.narrowcast.cli.text;

import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jline.utils.WCWidth;

/** Columns of text, each as wide as its widest cell. */
public final class Table {
  private final String alignment;
  private final List<List<String>> rows = new ArrayList<>();

  /** {@code alignment} has an {@code l} or an {@code r} for each column. */
  public Table(String alignment) {
    this.alignment = alignment;
  }

  /** Adds a row, whose cells are made printable. It may be short. */
  public Table row(Object... cells) {
    rows.add(Arrays.stream(cells).map(cell -> Text.printable(cell.toString())).toList());
    return this;
  }

  /** Prints the rows, with two spaces between columns. */
  public void print(PrintWriter out) {
    int[] widths = new int[alignment.length()];
    for (List<String> row : rows) {
      for (int i = 0; i < row.size(); i++) {
        widths[i] = Math.max(widths[i], width(row.get(i)));
      }
    }
    for (List<String> row : rows) {
      StringBuilder line = new StringBuilder();
      for (int i = 0; i < row.size(); i++) {
        String padding = " ".repeat(widths[i] - width(row.get(i)));
        line.append(alignment.charAt(i) == 'r' ? padding + row.get(i) : row.get(i) + padding);
        line.append("  ");
      }
      out.println(line.toString().stripTrailing());
    }
  }

  private static int width(String cell) {
    return cell.codePoints().map(WCWidth::wcwidth).sum();
  }
}
