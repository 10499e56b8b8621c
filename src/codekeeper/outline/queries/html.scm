; An element with an id is its tag, widened to the end tag.
(start_tag
  (tag_name) @tag
  (attribute (attribute_name) @_name [(attribute_value) @id (quoted_attribute_value (attribute_value) @id)])
  (#any-of? @_name "id" "ID" "Id")) @label
(self_closing_tag
  (tag_name) @tag
  (attribute (attribute_name) @_name [(attribute_value) @id (quoted_attribute_value (attribute_value) @id)])
  (#any-of? @_name "id" "ID" "Id")) @label

; The grammar lets an element that has no content swallow the text after it.
(element
  (start_tag (tag_name) @_tag) @wrapped
  (#not-match? @_tag "(?i)^(area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr)$")) @wrapper
[(script_element (start_tag) @wrapped) (style_element (start_tag) @wrapped)] @wrapper

; A script may hold data or a template instead.
(script_element
  (start_tag) @_start
  (raw_text) @embedded.javascript
  (#not-match? @_start "(?i)\\stype=.?(importmap|[a-z]+/[a-z+-]*(json|template|html|plain))"))
(style_element (raw_text) @embedded.css)

; References
(raw_text) @code
