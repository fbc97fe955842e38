-- A page opens on its question: neighbouring cells of imports fold into one closed block,
-- and a cell that held only nbdev directives, which would show as an empty box, goes.

local function only_imports(code)
  for line in code:gsub("%b()", "()"):gmatch("[^\n]+") do
    if not (line:match("^import ") or line:match("^from %S+ import ")) then
      return false
    end
  end
  return true
end

local function imports_of(block)
  local code = block.t == "Div" and block.classes:includes("cell") and block.content[1]
  if code and #block.content == 1 and code.t == "CodeBlock" and only_imports(code.text) then
    return code
  end
end

function Blocks(blocks)
  local kept, folded = pandoc.Blocks({}), nil
  for _, block in ipairs(blocks) do
    local code = imports_of(block)
    if not code then
      folded = nil
      kept:insert(block)
    elseif folded then
      folded.text = folded.text .. "\n\n" .. code.text
    elseif code.text:match("%S") then
      folded = code
      code.attributes["code-fold"], code.attributes["code-summary"] = "true", "Imports"
      kept:insert(block)
    end
  end
  return kept
end

-- Quarto adds jQuery and RequireJS, from the internet, to a page with any HTML output.
-- Our HTML outputs are plain tables, and need neither.
function Meta(meta)
  for i, include in ipairs(meta["header-includes"] or {}) do
    meta["header-includes"][i] = pandoc.Blocks(include):walk({
      RawBlock = function(raw)
        return raw.text:match("requirejs") and {} or raw
      end,
    })
  end
  return meta
end
