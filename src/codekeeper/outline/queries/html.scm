(_
  [
    (start_tag
      (tag_name) @tag
      (attribute (attribute_name) @_attribute [(attribute_value) @id (quoted_attribute_value (attribute_value) @id)]))
    (self_closing_tag
      (tag_name) @tag
      (attribute (attribute_name) @_attribute [(attribute_value) @id (quoted_attribute_value (attribute_value) @id)]))
  ]
  (#match? @_attribute "^[iI][dD]$")) @label

(script_element (raw_text) @embedded.javascript)
(style_element (raw_text) @embedded.css)
