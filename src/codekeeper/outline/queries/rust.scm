[
  (function_item name: (_) @name)
  (function_signature_item name: (_) @name)
  (struct_item name: (_) @name)
  (enum_item name: (_) @name)
  (union_item name: (_) @name)
  (trait_item name: (_) @name)
  (type_item name: (_) @name)
  (associated_type name: (_) @name)
  (const_item name: (_) @name)
  (static_item name: (_) @name)
  (mod_item name: (_) @name)
  (macro_definition name: (_) @name)
] @definition

; An impl block is listed under its first line, and its methods under their type.
(impl_item body: (_) @body) @label
(impl_item type: (_) @type) @scope

(attribute_item) @attribute
[(line_comment) (block_comment)] @comment

; References
[(line_comment) (block_comment) (string_literal) (raw_string_literal) (char_literal)] @text
