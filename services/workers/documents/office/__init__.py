"""The files of word processors, presentations and spreadsheets. Runs only in the confined child.

Documents are read by walking all their XML, so an element that is not known here still gives its text. The
libraries that convert them leave out headers, comments or tracked changes without a word.
"""
