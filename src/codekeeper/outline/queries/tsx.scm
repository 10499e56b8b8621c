; References
(jsx_text) @text
