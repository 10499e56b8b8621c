(function_declaration name: (_) @name) @definition
(method_declaration receiver: (parameter_list (parameter_declaration type: (_) @type)) name: (_) @name) @definition
(type_spec name: (_) @name) @definition
(type_alias name: (_) @name) @definition
(method_elem name: (_) @name) @definition

(source_file (const_declaration (const_spec name: (identifier) @name) @definition))
(source_file (var_declaration (var_spec name: (identifier) @name) @definition))
(source_file (var_declaration (var_spec_list (var_spec name: (identifier) @name) @definition)))

; The keyword belongs to a declaration that stands alone, and not to one in a group.
(type_declaration . [(type_spec) (type_alias)] @wrapped .) @wrapper
(const_declaration . (const_spec) @wrapped .) @wrapper
(var_declaration (var_spec) @wrapped) @wrapper
[(type_declaration "(") (const_declaration "(")] @ignored

; References
[(comment) (interpreted_string_literal) (raw_string_literal) (rune_literal)] @text
