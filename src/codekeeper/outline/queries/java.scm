[
  (class_declaration name: (_) @name)
  (interface_declaration name: (_) @name)
  (enum_declaration name: (_) @name)
  (record_declaration name: (_) @name)
  (annotation_type_declaration name: (_) @name)
  (annotation_type_element_declaration name: (_) @name)
  (method_declaration name: (_) @name)
  (constructor_declaration name: (_) @name)
  (compact_constructor_declaration name: (_) @name)
] @definition

(enum_constant name: (_) @name body: (_)) @definition

; References
[(line_comment) (block_comment) (string_literal) (character_literal)] @text
(string_interpolation) @code
