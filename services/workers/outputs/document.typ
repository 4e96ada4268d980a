// Sets the blocks that pdf_document.py gives it. They are data: no text is ever read as Typst's markup.
#let doc = json(bytes(sys.inputs.document))

#set page(
  width: doc.width * 1pt,
  height: doc.height * 1pt,
  margin: doc.margin * 1pt,
  footer: context {
    let last = counter(page).final().first()
    if last > 1 { align(center, text(8.5pt, luma(90))[#here().page() / #last]) }
  },
)
// Without ligatures, an address that is copied from the page is the same in every viewer.
#set text(font: doc.fonts, size: doc.size * 1pt, ligatures: false, hyphenate: false)
#set par(leading: 0.75em)

// A run is its pieces and its styles. A line may break between two pieces.
#let runs(given) = for (pieces, styles) in given {
  let shown = pieces.map(text).join(box())
  if "code" in styles { shown = text(font: ("DejaVu Sans Mono", ..doc.fonts), size: 0.9em, shown) }
  if "bold" in styles { shown = strong(shown) }
  if "italic" in styles { shown = emph(shown) }
  if "struck" in styles { shown = strike(shown) }
  shown
}

#let direction(right-to-left) = if right-to-left { rtl } else { ltr }

#let tabled(it) = {
  let cells(row) = row.map(cell => {
    set text(dir: direction(cell.rtl))
    par(runs(cell.runs))
  })
  set text(size: it.size * 1pt)
  table(
    columns: it.widths.map(width => width * 1pt),
    align: it.aligns.map(name => (left: left, center: center, right: right).at(name)),
    inset: (x: doc.padding * 1pt, y: 6pt),
    stroke: 0.5pt + luma(180),
    fill: (_, row) => if row == 0 and it.header != none { luma(238) },
    ..if it.header != none { (table.header(repeat: it.repeat, ..cells(it.header).map(strong)),) },
    ..it.rows.map(row => cells(row.cells).map(cell => table.cell(breakable: row.tall, cell))).flatten(),
  )
}

#for it in doc.blocks {
  set text(dir: direction(it.rtl), lang: it.language)
  let side = if it.rtl { "right" } else { "left" }
  let indented(by, body, ..more) = block(width: 100%, inset: ((side): by * 1pt), below: 0pt, above: it.above * 1pt, ..more, body)
  if it.kind == "heading" {
    show heading: set text(size: it.size * 1pt)
    indented(it.indent, sticky: true, heading(level: it.level, runs(it.runs)))
  } else if it.kind == "table" {
    indented(it.indent, tabled(it))
  } else if it.kind == "rule" {
    indented(it.indent, line(length: 100%, stroke: 0.5pt + luma(150)))
  } else if it.marker != "" {
    indented(it.indent - it.hang, grid(columns: (it.marker_width * 1pt, 1fr), it.marker, par(runs(it.runs))))
  } else {
    indented(it.indent, par(runs(it.runs)))
  }
}
