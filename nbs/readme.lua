-- Adjusts README.md, which is made from index.ipynb and sits one folder above it.
if not quarto.doc.is_format("gfm") then
  return {}
end

function Link(link)
  if link.target:match("^[^:]+%.ipynb") then
    link.target = "nbs/" .. link.target
    return link
  end
end

function Image(image)
  image.src = image.src:gsub("^images/", "nbs/images/")
  image.caption = pandoc.Inlines(image.attributes["fig-alt"] or image.caption)
  image.attributes["fig-alt"], image.attributes.height = nil, nil
  return image
end
