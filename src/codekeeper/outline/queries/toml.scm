(table [(bare_key) (quoted_key) (dotted_key)] @header) @definition
(table_array_element "[[" @appends [(bare_key) (quoted_key) (dotted_key)] @header) @definition
(pair [(bare_key) (quoted_key) (dotted_key)] @path "=" . (_) @end) @definition
(array) @array
(comment) @comment
