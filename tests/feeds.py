"""Small feeds, as the formats' specifications lay them out."""

URL = "https://news.example/blog/feed"


def item(n, title=None, *, guid=True, more=""):
    guid = f'<guid isPermaLink="false">id-{n}</guid>' if guid else ""
    return f"<item><title>{title or f'Post {n}'}</title><link>/posts/{n}</link>{guid}{more}</item>"


def rss(*items, head='<?xml version="1.0" encoding="utf-8"?>', version="2.0"):
    """A number stands for an ordinary item. The newest comes first."""
    items = "".join(item(one) if isinstance(one, int) else one for one in items)
    channel = "<title>News</title><link>https://news.example/</link><description>All</description>"
    return f'{head}\n<rss version="{version}"><channel>{channel}{items}</channel></rss>\n'


ATOM = """<?xml version="1.0" encoding="utf-8"?>
<?xml-stylesheet href="feed.xsl" type="text/xsl"?>
<!-- made by <html> tools -->
<feed xmlns="http://www.w3.org/2005/Atom" xml:base="https://cdn.example/a/"><title>News</title><id>urn:f</id>
<entry><id>urn:1</id><title>1 &lt; 2 &amp; &lt;b&gt;</title><updated>2030-01-01T10:00:00Z</updated>
  <link rel="edit" href="/edit/1"/><link href="one"/><summary>Short</summary>
  <content type="xhtml">
<div xmlns="http://www.w3.org/1999/xhtml"><p>Grüße <b>aus</b></p><p>Köln</p></div></content>
</entry>
<entry><id>urn:2</id><title type="html">&lt;i&gt;Two&lt;/i&gt;</title>
  <updated>2030-01-01T09:30:00-01:00</updated>
  <link href="javascript:alert(1)"/><summary type="html">Hi&lt;script&gt;steal()&lt;/script&gt;</summary>
</entry></feed>"""
RDF = """<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="{namespace}">
<channel><title>News</title><link>https://news.example/</link></channel>
<item><title>Post 1</title><link>https://news.example/posts/1</link></item></rdf:RDF>"""
