package org.narrowcast.docs;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.URI;
import java.nio.file.Path;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class LinksIT {
  @ParameterizedTest
  @MethodSource("org.narrowcast.docs.Page#all")
  void relativeLinksLeadToAFileAndAHeading(Page page) {
    assertThat(page.links().map(URI::create).filter(link -> !link.isAbsolute()))
        .as(page.toString())
        .allSatisfy(
            link -> {
              String name = link.getPath();
              Path target = name.isEmpty() ? page.path() : page.path().resolveSibling(name);
              assertThat(target).exists();
              if (link.getFragment() != null) {
                assertThat(Page.read(target).anchors()).contains(link.getFragment());
              }
            });
  }
}
