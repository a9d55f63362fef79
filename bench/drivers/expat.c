// Parses a generated XML document with Expat.
#include <expat.h>
#include <stdio.h>
#include <stdlib.h>

static long events;

static void start(void* user, const char* name, const char** attributes) { ++events; }
static void text(void* user, const char* bytes, int length) { events += length; }

int main(void) {
  static char document[1 << 20];
  int size = sprintf(document, "<catalogue>");
  while (size < 400000) {
    int kind = rand() % 40;
    size += sprintf(document + size, "<item%d id=\"%x\"%s>%.*s%s</item%d>\n", kind, rand(),
                    rand() % 3 ? "" : " note='a &lt; b'", rand() % 44,
                    "the quick brown fox jumps over the lazy dog",
                    rand() % 4 ? "" : "<!-- remark --><b>&amp;&#233;</b>", kind);
  }
  size += sprintf(document + size, "</catalogue>");
  for (int round = 0; round < 16; ++round) {
    XML_Parser parser = XML_ParserCreate(NULL);
    XML_SetHashSalt(parser, 1);  // A random one would move the counts.
    XML_SetStartElementHandler(parser, start);
    XML_SetCharacterDataHandler(parser, text);
    if (XML_Parse(parser, document, size, 1) != XML_STATUS_OK) return 1;
    XML_ParserFree(parser);
  }
  printf("%ld\n", events);
}
